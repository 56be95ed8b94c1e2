"""Density, volumes and thicknesses."""

from dataclasses import dataclass, replace

import numpy as np

from shadowlayer.core.labels import Layer
from shadowlayer.corrections.record import Corrections
from shadowlayer.inference.grid import WorkingScan
from shadowlayer.inference.shadowing import DEEP_SHADOW, Transmission, reaching
from shadowlayer.inference.surfaces import Surfaces
from shadowlayer.layers.column_volumes import ColumnVolumes

_HIDDEN_SKIN_MM = 2.0
_FEWEST_TRUSTED = 0.15
_LEAST_BREAST_MM = 0.1
_MANY_EXCLUDED = 0.4
_MANY_SHADOWED = 0.1
_LOOK_AT_SHADOWS = "A shadow can come from a lesion: look at what casts it."
_OFTEN_OUT_OF_VIEW = 0.25
_DOUBTFUL_MM = 3.0


@dataclass(frozen=True)
class Measurements:
    """A figure that cannot be trusted is None, with the reason in `warnings`. Volumes are None for a picture.

    Attributes:
        density_percent: Fibroglandular tissue over layers 1 and 2, in trusted columns.
        parenchyma_percent: Layer 2 over layers 1 and 2, in trusted columns.
        breast_volume_ml: Layers 1 and 2. Volumes count all that is seen, in every column with contact.
            They and the two percentages allow for a curved probe.
        layer_thickness_mm: The mean over the trusted columns that show the whole of a layer.
        excluded_percent: The share of all columns that are not trusted.
        shadowed_percent: The part of that share which is left out only for deep shadow above the muscle.
        uncertainty_mm: The mean standard deviation of the three boundaries, where they are in view.
        corrected: Whether a person has pinned or painted anything. Every other figure then follows their corrections.
        automatic_density_percent: The density without those corrections; None if there are none.
        density_before_exclusion_percent: The density with all corrections but the painting out of regions; None if
            no region is painted out.
        painted_out_ml: The tissue in those regions. It is in no other volume.
    """

    density_percent: float | None
    parenchyma_percent: float | None
    breast_volume_ml: float | None
    fibroglandular_volume_ml: float | None
    layer_volumes_ml: dict[str, float] | None
    layer_thickness_mm: dict[str, float | None]
    excluded_percent: float
    shadowed_percent: float
    uncertainty_mm: float | None
    warnings: tuple[str, ...]
    flags: tuple[str, ...] = ()
    density_interval_percent: tuple[float, float] | None = None
    corrected: bool = False
    automatic_density_percent: float | None = None
    density_before_exclusion_percent: float | None = None
    painted_out_ml: float | None = None


def seen_columns(surfaces: Surfaces) -> np.ndarray:
    """Columns with contact that are seen from the skin down. Under a wedge the fat is missing."""
    skin_mm = surfaces.top_mm.min(where=surfaces.contact, initial=np.inf)
    return surfaces.contact & (surfaces.top_mm <= skin_mm + _HIDDEN_SKIN_MM)


def measurable_lines(surfaces: Surfaces, transmission: Transmission, *, row_mm: float) -> np.ndarray:
    """The columns that are seen whole, and not deeply shadowed above the muscle."""
    return seen_columns(surfaces) & (reaching(transmission, surfaces.depth_mm[1], row_mm=row_mm) >= DEEP_SHADOW)


def density_of_label_maps(labels: np.ndarray, fibroglandular: np.ndarray) -> float:
    """The density of true label maps in beam order, in the columns that are seen from the first row down."""
    whole = labels[:, 0] > 0
    breast = sum(np.count_nonzero(np.isin(frame[:, seen], (1, 2))) for frame, seen in zip(labels, whole, strict=True))
    return float(100 * np.count_nonzero(fibroglandular, axis=1)[whole].sum() / max(breast, 1))


def measure(
    scan: WorkingScan, surfaces: Surfaces, column_volumes: ColumnVolumes, measured_lines: np.ndarray
) -> Measurements:
    thickness_mm, in_view = surfaces.thickness_mm.astype(float), surfaces.in_view
    counted = measured_lines | ~surfaces.contact  # A column without contact holds only what a person painted there.
    breast_mm = column_volumes.breast_mm[counted].sum()
    not_breast = scan.acquisition.not_breast
    is_measurable = (
        not not_breast
        and measured_lines.mean() >= _FEWEST_TRUSTED
        and breast_mm > _LEAST_BREAST_MM * measured_lines.sum()
    )

    def percent(part_mm: np.ndarray) -> float | None:
        return round(float(np.clip(100 * part_mm[counted].sum() / breast_mm, 0, 100)), 2) if is_measurable else None

    def volume_ml(part_mm: np.ndarray) -> float:
        return _volume_ml(scan, part_mm)

    def mean_mm(values_mm: np.ndarray, where: np.ndarray) -> float | None:
        return round(float(values_mm[where].mean()), 2) if is_measurable and where.any() else None

    shadowed = float((seen_columns(surfaces) & ~measured_lines).mean())
    has_volumes = is_measurable and not scan.is_2d
    doubts = (
        _doubts(surfaces, measured_lines, shadowed)
        if is_measurable
        else [_withheld(measured_lines, shadowed, not_breast)]
    )
    return Measurements(
        density_percent=percent(column_volumes.fibroglandular_mm),
        parenchyma_percent=percent(column_volumes.layers_mm[1]),
        breast_volume_ml=volume_ml(column_volumes.breast_mm) if has_volumes else None,
        fibroglandular_volume_ml=volume_ml(column_volumes.fibroglandular_mm) if has_volumes else None,
        layer_volumes_ml={layer.key: volume_ml(column_volumes.layers_mm[layer - 1]) for layer in Layer}
        if has_volumes
        else None,
        layer_thickness_mm={
            layer.key: mean_mm(mm, measured_lines & whole)
            for layer, mm, whole in zip(Layer, thickness_mm, in_view, strict=False)
        },
        excluded_percent=round(float(100 * (1 - measured_lines.mean())), 2),
        shadowed_percent=round(100 * shadowed, 2),
        uncertainty_mm=mean_mm(surfaces.uncertainty_mm, in_view & measured_lines),
        warnings=(*doubts, *(flag.message for flag in scan.flags)),
    )


def _volume_ml(scan: WorkingScan, amount_mm: np.ndarray) -> float:
    return round(max(0.0, float(scan.spacing_mm[0] * scan.spacing_mm[2] / 1000 * amount_mm.sum())), 2)


def noting_corrections(measured: Measurements, corrections: Corrections, automatic: Measurements) -> Measurements:
    pins, deeds = len(corrections.pins), []
    if pins:
        deeds.append(f"{pins} pin{'s' * (pins > 1)}")
    if corrections.paint.tissue:
        deeds.append("painted tissue")
    if corrections.paint.exclusion:
        deeds.append("a region painted out")
    note = f"A person corrected this result ({', '.join(deeds)}). Uncorrected, density is {_worded(automatic)}."
    return replace(
        measured,
        corrected=True,
        automatic_density_percent=automatic.density_percent,
        warnings=(*measured.warnings, note),
    )


def noting_exclusion(
    measured: Measurements, before: Measurements, excluded: ColumnVolumes, scan: WorkingScan
) -> Measurements:
    note = f"Density is {_worded(before)} before painting out, and {_worded(measured)} after."
    return replace(
        measured,
        density_before_exclusion_percent=before.density_percent,
        painted_out_ml=None if scan.is_2d else _volume_ml(scan, excluded.layers_mm),
        warnings=(*measured.warnings, note),
    )


def _worded(measured: Measurements) -> str:
    return "withheld" if measured.density_percent is None else f"{measured.density_percent:.1f}%"


def _withheld(measured_lines: np.ndarray, shadowed: float, not_breast: str | None) -> str:
    if not_breast:
        return f"Density is withheld: this does not look like breast ultrasound, since {not_breast}."
    if measured_lines.mean() >= _FEWEST_TRUSTED:
        return "Density is withheld: no fat or parenchyma is left above the muscle."
    if measured_lines.mean() + shadowed >= _FEWEST_TRUSTED:
        return (
            f"Density is withheld: {shadowed:.0%} of the columns are deeply shadowed above the muscle, "
            f"which leaves only {measured_lines.mean():.0%}. {_LOOK_AT_SHADOWS}"
        )
    return (
        f"Density is withheld: breast tissue was found in only {measured_lines.mean():.0%} of the columns. "
        "Either the probe had little contact, or this is not breast ultrasound."
    )


def _doubts(surfaces: Surfaces, measured_lines: np.ndarray, shadowed: float) -> list[str]:
    excluded = 1 - measured_lines.mean() - shadowed
    _, no_muscle, no_wall = 1 - surfaces.in_view[:, measured_lines].mean(axis=1)
    uncertainty_mm = surfaces.uncertainty_mm[:2, measured_lines].mean()
    doubts = []
    if excluded > _MANY_EXCLUDED:
        doubts.append(f"{excluded:.0%} of the columns have no contact or no visible skin, and are left out of density.")
    if shadowed > _MANY_SHADOWED:
        doubts.append(f"{shadowed:.0%} of the columns are deeply shadowed and left out of density. {_LOOK_AT_SHADOWS}")
    if no_muscle > _OFTEN_OUT_OF_VIEW:
        doubts.append(
            f"The breast goes deeper than the scan in {no_muscle:.0%} of the columns; only what is seen is measured."
        )
    elif no_wall > 2 * _OFTEN_OUT_OF_VIEW:
        doubts.append(f"The chest wall is out of view in {no_wall:.0%} of the columns. Density does not depend on it.")
    if uncertainty_mm > _DOUBTFUL_MM:
        doubts.append(
            f"The top and bottom of the parenchyma are uncertain by {uncertainty_mm:.1f} mm on average; check them."
        )
    return doubts
