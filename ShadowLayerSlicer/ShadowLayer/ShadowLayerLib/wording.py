"""Figures, places and errors in the panel's words."""

import re

from shadowlayer.core.labels import Layer
from shadowlayer.layers.measurements import Measurements
from shadowlayer.layers.reading import Place

BOUNDARY_TITLES = ("Fat / parenchyma", "Parenchyma / muscle", "Muscle / chest wall")
OUT_OF_DATE = "These figures lack your edits in Segment Editor. Return to ShadowLayer to take them in."
OTHER_IMAGE = "The image has changed since these layers were found. Find them again."

_OPTIONS = {
    r"--scanner[ =]invenia": "Options > Scanner: GE Invenia",
    r"--spacing\b": "Options > Spacing",
    r"--depth-axis=?": "Options > Depth axis ",
    r"--bundle\b": "Options > Own model",
    r"or =-": "or -",
    r"  +": " ",
    r" ([,;])": r"\1",
}


def figures(measured: Measurements) -> list[tuple[str, float | None, str]]:
    """Each figure's title, value and unit. Density always comes first; others without a value are left out."""
    volumes_ml = measured.layer_volumes_ml or {}
    others = [
        ("Density without corrections", measured.automatic_density_percent, "%"),
        ("Density before painting out", measured.density_before_exclusion_percent, "%"),
        ("Breast volume in this view", measured.breast_volume_ml, "ml"),
        ("Fibroglandular volume", measured.fibroglandular_volume_ml, "ml"),
        ("Volume painted out", measured.painted_out_ml, "ml"),
        *((f"{layer.title}, volume", volumes_ml.get(layer.key), "ml") for layer in Layer),
        *((f"{layer.title}, thickness", measured.layer_thickness_mm.get(layer.key), "mm") for layer in Layer),
        ("Parenchyma over breast", measured.parenchyma_percent, "%"),
        ("Columns left out of density", measured.excluded_percent, "%"),
        ("Uncertainty of the boundaries", measured.uncertainty_mm, "mm"),
    ]
    return [("Density", measured.density_percent, "%"), *(row for row in others if row[1] is not None)]


def density_headline(measured: Measurements) -> str:
    return "Density withheld" if measured.density_percent is None else f"Density {measured.density_percent:.1f}%"


def describe_place(place: Place) -> str:
    if place.layer is None:
        return "No tissue seen"
    parts = [place.layer.title + " (painted out)" * place.is_painted_out, f"{place.depth_mm:.1f} mm deep"]
    if place.above_muscle_mm is not None:
        parts.append(f"{place.above_muscle_mm:.1f} mm above the muscle")
    return ", ".join(parts)


def as_sentence(error: str) -> str:
    """The package's messages are clauses that name the command line's options."""
    for pattern, replacement in _OPTIONS.items():
        error = re.sub(pattern, replacement, error)
    first_word = error.partition(" ")[0]
    return (error[0].upper() + error[1:] if first_word.isalpha() else error).rstrip(". ") + "."
