"""Figures, places and errors in the panel's words."""

from shadowlayer import Result, ShadowLayerError
from shadowlayer.viewer_api import Layer, Option, Place

BOUNDARY_TITLES = ("Fat / parenchyma", "Parenchyma / muscle", "Muscle / chest wall")
OUT_OF_DATE = "These figures lack your edits in Segment Editor. Return to ShadowLayer to take them in."
OTHER_IMAGE = "The image has changed since these layers were found. Find them again."

_FIELDS = {"spacing": "Spacing", "scanner": "Scanner", "depth_axis": "Depth axis", "bundle": "Own model"}
_CHOICES = {"invenia": "GE Invenia"}


def figures(result: Result) -> list[tuple[str, float | None, str]]:
    """List a result's figures.

    Args:
        result: The parsed scan.

    Returns:
        Each figure's title, value and unit. Density always comes first, and others without a value are left out.
    """
    measured = result.measurements
    low, high = measured.density_interval_percent or (None, None)
    volumes_ml = measured.layer_volumes_ml or {}
    others = [
        ("Density, 90% interval from", low, "%"),
        ("Density, 90% interval to", high, "%"),
        ("Density without corrections", measured.automatic_density_percent, "%"),
        ("Density before painting out", measured.density_before_exclusion_percent, "%"),
        ("Breast volume in this view", measured.breast_volume_ml, "ml"),
        ("Fibroglandular volume", measured.fibroglandular_volume_ml, "ml"),
        ("Volume painted out", measured.painted_out_ml, "ml"),
        *((f"{layer.title}, volume", volumes_ml.get(layer.key), "ml") for layer in Layer),
        *((f"{layer.title}, thickness", measured.layer_thickness_mm.get(layer.key), "mm") for layer in Layer),
        ("Parenchyma over breast", measured.parenchyma_percent, "%"),
        ("Scan lines not measured", measured.excluded_percent, "%"),
        ("Uncertainty of the boundaries", measured.uncertainty_mm, "mm"),
    ]
    return [("Density", measured.density_percent, "%"), *(row for row in others if row[1] is not None)]


def density(result: Result) -> str:
    """Word a result's density, as "12.3%" or "withheld".

    Args:
        result: The parsed scan.
    """
    percent = result.measurements.density_percent
    return "withheld" if percent is None else f"{percent:.1f}%"


def interval(result: Result) -> str:
    """Word a result's density interval, as "90% interval: 8 to 17%". It is empty where there is none.

    Args:
        result: The parsed scan.
    """
    ends = result.measurements.density_interval_percent
    return f"90% interval: {ends[0]:.0f} to {ends[1]:.0f}%" if ends else ""


def verdict(result: Result) -> str:
    """Word a result's verdict, as "Rejected by R1: motion". It is empty where there is none.

    Args:
        result: The parsed scan.
    """
    if not (standing := result.verdict):
        return ""
    reader = f" by {standing.reader}" if standing.reader else ""
    return f"{standing.decision}".capitalize() + reader + (f": {standing.reason}" if standing.reason else "")


def offer(current: Result, offered: Result, largest_shift_mm: float | None) -> str:
    """Say what taking a new parse would change in a corrected result.

    Args:
        current: The result that is shown.
        offered: The new parse, with the corrections where they fit it.
        largest_shift_mm: The most that a boundary would move; None if the corrections do not fit.

    Returns:
        Whole sentences.
    """
    if largest_shift_mm is None:
        change = "Your corrections do not fit the new layers, and would be left out."
    else:
        change = f"With your corrections, the new layers would move a boundary by up to {largest_shift_mm:.1f} mm."
    new_interval = f" ({interval(offered)})" if interval(offered) else ""
    return (
        f"Your result is unchanged. {change} "
        f"Density would be {density(offered)}{new_interval} in place of {density(current)}."
    )


def describe_place(place: Place) -> str:
    """Word the layer and the depths of a point, in one line.

    Args:
        place: What the result has at that point.
    """
    if place.layer is None:
        return "No tissue seen"
    parts = [place.layer.title + " (painted out)" * place.is_painted_out, f"{place.depth_mm:.1f} mm deep"]
    if place.above_muscle_mm is not None:
        parts.append(f"{place.above_muscle_mm:.1f} mm above the muscle")
    return ", ".join(parts)


def as_sentence(error: ShadowLayerError) -> str:
    """Word an error for the panel.

    Args:
        error: Its message is a clause.

    Returns:
        A sentence that names each option by its field in the panel.
    """
    text = error.worded(_field)
    first_word = text.partition(" ")[0]  # A path keeps its case.
    return (text[0].upper() + text[1:] if first_word.isalpha() else text).rstrip(". ") + "."


def _field(option: Option) -> str:
    field = f"Options > {_FIELDS[option.name]}" if option.name in _FIELDS else f"`{option.name}`"
    return field if option.value is None else f"{field}: {_CHOICES.get(option.value, option.value)}"
