"""What label 0 means in a map that a person painted: no tissue, or not labelled."""

import numpy as np
from scipy import ndimage

from shadowlayer.errors import InputError
from shadowlayer.training_api import Layer

UNLABELLED = len(Layer) + 1
"""In a map of layers, where nobody has said what there is."""

# All set by eye.
TOLERANCE_MM = 2.0  # How far labels may stop short of a neighbouring layer or of the scan's edge.
_MAX_SKIN_MM = 3.0  # An unlabelled band above the fat that is thinner than this is skin.
_MIN_STROKE_MM = 10.0  # A slice with so long a run of labelled scan lines was worked on.
_WHOLE_VOLUME_SHARE = 0.75  # With more of its slices worked on, a volume counts as labelled throughout.
_MAX_DISORDER_SHARE = 0.1  # Of the labelled voxels, those that may lie under a deeper layer.

_CHECKED_LINES = 1999  # A prime, so that the sample does not keep to the same few positions along the probe.
_VALUES = "1 fat, 2 parenchyma, 3 muscle, 4 chest wall"


def mark_unlabelled(labels: np.ndarray, voxels: np.ndarray, spacing_mm: tuple[float, ...], *, has_names: bool) -> None:
    """Decide, in place, what each voxel with label 0 is: no tissue, skin, chest wall or `UNLABELLED`.

    Args:
        labels: (sweep, depth, lateral), from 0 to 4 and not all 0.
        voxels: The image, of the same shape.
        spacing_mm: Along the same axes.
        has_names: Whether the file named its layers, so that their numbering is beyond doubt.

    Raises:
        InputError: The labels cannot be layers under this skin.
    """
    row_mm = spacing_mm[1]
    painted = labels.max(axis=1) > 0
    black = voxels[:: max(1, len(voxels) // 8)].min()
    frames, lines = (index[:: max(1, len(index) // _CHECKED_LINES)] for index in np.nonzero(painted))
    sample = labels[frames, :, lines]
    _check_layered(sample, row_mm)
    if not has_names:
        _check_counted_from_one(sample, voxels[frames, :, lines] > black, row_mm)
    known = _known_lines(painted, spacing_mm)
    for index, frame in enumerate(labels):
        if painted[index].any():
            known[index] &= ~_complete_frame(frame, voxels[index] > black, row_mm)
        frame[:, ~known[index]] = UNLABELLED
    if (known & painted).sum() < painted.sum() / 2:
        raise InputError("most scan lines have an unlabelled gap between two layers; is a layer missing?")


def _check_layered(sample: np.ndarray, row_mm: float) -> None:
    """`sample` is (scan line, depth): the labels of some painted scan lines."""
    if np.median(np.count_nonzero(sample, axis=1)) * row_mm < _MAX_SKIN_MM:
        raise InputError("its labels do not run down the beam; label axial or sagittal slices, not coronal ones")
    is_under_deeper_layer = sample < np.maximum.accumulate(sample, axis=1)
    if is_under_deeper_layer[sample > 0].mean() > _MAX_DISORDER_SHARE:
        raise InputError(f"its labels are not in the order {_VALUES} from the skin down")
    if sample.max() == sample[sample > 0].min():
        raise InputError("only one layer is labelled; this looks like a mask, not a map of layers")


def _check_counted_from_one(sample: np.ndarray, lit: np.ndarray, row_mm: float) -> None:
    """Layers that are numbered 0 to 3 look like three layers under a band of gel, so both are refused."""
    top = (sample > 0).argmax(axis=1)
    is_above_labels = np.arange(sample.shape[1]) < top[:, None]
    unlabelled_mm = (lit & is_above_labels).sum(axis=1) * row_mm
    begins_deep = (sample[np.arange(len(sample)), top] == Layer.FAT) & (unlabelled_mm > _MAX_SKIN_MM)
    if begins_deep.mean() > 0.5 and sample.max() < Layer.CHEST_WALL:
        raise InputError(
            f"label 1 begins {np.median(unlabelled_mm):.0f} mm down, and there is no label 4; if the labels count "
            f"from 0, use {_VALUES}; if gel lies above them, name them in a .seg.nrrd or in a datalist's labels"
        )


def _known_lines(painted: np.ndarray, spacing_mm: tuple[float, ...]) -> np.ndarray:
    """Where an unpainted scan line means no contact: in the slices that were worked on, and nowhere else."""
    if len(painted) == 1:
        return painted.copy()

    def has_stroke(axis: int, step_mm: float) -> np.ndarray:
        return ndimage.minimum_filter1d(painted, max(2, round(_MIN_STROKE_MM / step_mm)), axis).any(axis)

    axial = has_stroke(1, spacing_mm[2])
    sagittal = has_stroke(0, spacing_mm[0])
    if min(axial.mean(), sagittal.mean()) > _WHOLE_VOLUME_SHARE:
        return np.ones_like(painted)
    if axial.any() and sagittal.any():
        return painted | (axial[:, None] & sagittal)
    return painted | axial[:, None] | sagittal


def _span(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In each scan line of (depth, lateral), the first row that is set and the row after the last."""
    return mask.argmax(axis=0), len(mask) - mask[::-1].argmax(axis=0)


def _complete_frame(frame: np.ndarray, lit: np.ndarray, row_mm: float) -> np.ndarray:
    """Fill in the skin and what lies under the last layer. Return the scan lines with a hole, such as a mass leaves."""
    filled = frame > 0
    lines = np.arange(frame.shape[1])
    row = np.arange(len(frame))[:, None]
    top, end = _span(filled)
    lit_top, lit_end = _span(lit)
    first = frame[top, lines]
    last = frame[end - 1, lines]
    has_hole = (first > 0) & ((end - top - filled.sum(axis=0)) * row_mm > TOLERANCE_MM)

    lacks_skin = (first == Layer.FAT) & (top > lit_top) & ((top - lit_top) * row_mm < _MAX_SKIN_MM)
    frame[:, lacks_skin] += (row >= lit_top[lacks_skin]) & (row < top[lacks_skin])

    ends_early = (last > 0) & lit.any(axis=0) & ((lit_end - end) * row_mm > TOLERANCE_MM)
    beneath = np.where(last[ends_early] >= Layer.MUSCLE, Layer.CHEST_WALL, UNLABELLED).astype(np.uint8)
    frame[:, ends_early] += ((row >= end[ends_early]) & (row < lit_end[ends_early])) * beneath
    return has_hole
