"""How far a result is from the truth. Both are compared as label maps on the input's own grid."""

from collections.abc import Iterable, Mapping

import numpy as np

from shadowlayer.layers.labels import Layer
from shadowlayer.layers.measurements import density_of_label_maps
from shadowlayer.layers.result import Result
from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.data.volumes import boundaries_of


def _found(result: Result) -> tuple[np.ndarray, np.ndarray]:
    """The labels in beam order, and their boundaries in mm. A column without a boundary counts as one at the bottom."""
    labels, depth_mm = result.scan.geometry.beam_view(result.labels()), result.scan.extent_mm[1]
    beneath = [labels > layer for layer in (1, 2, 3)]
    rows = np.array([np.where(mask.any(axis=1), mask.argmax(axis=1), labels.shape[1]) for mask in beneath])
    return labels, rows * depth_mm / labels.shape[1]


def score_picture(result: Result, tracing: Tracing) -> dict[str, float]:
    """The mean depth error of each confident line over its traced columns."""
    labels, found_mm = _found(result)
    traced_mm = tracing.depths(labels.shape[2]).clip(0, 1) * result.scan.extent_mm[1]
    return {
        f"picture_boundary_{index + 1}_mm": float(np.nanmean(np.abs(found_mm[index, 0] - traced_mm[index])))
        for index in tracing.confident_lines
    }


def score_volume(result: Result, true_labels: np.ndarray, true_fibroglandular: np.ndarray) -> dict[str, float]:
    """IoU of each layer that the truth has, boundary error where both see tissue, contact, and density error."""
    labels, found_mm = _found(result)
    pairs = sum(
        np.bincount((5 * truth + found).ravel(), minlength=25) for truth, found in zip(true_labels, labels, strict=True)
    )
    both = np.reshape(pairs, (5, 5))
    ious = {
        f"iou_{k.key}": both[k, k] / (both[k].sum() + both[:, k].sum() - both[k, k]) for k in Layer if both[k].any()
    }
    depth_mm, touching = result.scan.extent_mm[1], labels.any(axis=1)
    errors_mm = np.abs(found_mm - boundaries_of(true_labels, row_mm=depth_mm / labels.shape[1]).clip(0, depth_mm))
    density = result.measurements.density_percent or 0.0
    scores = {
        "mean_iou": np.mean(list(ious.values())),
        **ious,
        **{
            f"volume_boundary_{k + 1}_mm": np.nanmean(error[touching])
            for k, error in enumerate(errors_mm)
            if touching.any()
        },
        "contact_accuracy": np.mean(touching == true_labels.any(axis=1)),
        "density_error_points": abs(density - density_of_label_maps(true_labels, true_fibroglandular)),
    }
    return {name: float(value) for name, value in scores.items()}


def mean_scores(cases: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """Each score's mean over the cases that have it."""
    columns: dict[str, list[float]] = {}
    for scores in cases:
        for name, value in scores.items():
            columns.setdefault(name, []).append(value)
    return {name: round(float(np.mean(values)), 4) for name, values in sorted(columns.items())}
