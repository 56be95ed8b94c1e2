"""A labelled scan as arrays in beam order, with what nobody labelled told apart from "no tissue"."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from shadowlayer import load_result, read
from shadowlayer.core.file_names import RESULT_FILE, SCAN_FILE
from shadowlayer.core.labels import BOUNDARIES, Layer
from shadowlayer.core.scan import Scan
from shadowlayer.errors import InputError
from shadowlayer_monai.data.label_maps import read_layers, read_mask
from shadowlayer_monai.data.labelled import Labelled

UNLABELLED = len(Layer) + 1
"""In a map of layers, where nobody has said what there is."""

_SLIP_MM = 2.0
"""How far a hand may stop short of a neighbouring layer or of the scan's edge."""
_SKIN_MM = 3.0
_SHORTEST_STROKE_MM = 10.0
_MOST_SLICES = 0.75
_MOST_DISORDER = 0.1


@dataclass(frozen=True, eq=False)
class Truth:
    """`labels` holds 0 to 4 and `UNLABELLED`; `fibroglandular` 0, 1 and `UNLABELLED`, or is None if it has no file."""

    scan: Scan
    labels: np.ndarray
    fibroglandular: np.ndarray | None


def read_truth(case: Labelled) -> Truth:
    if case.image is None or case.labels is None:
        raise InputError("it has labels but no scan" if case.labels else "it has no file of layers")
    if case.image.name == RESULT_FILE:
        return _corrected_result(case.image)
    try:
        scan = read(case.image, **case.read_options)
        if scan.spacing_mm is None:
            raise scan.spacing_problem
    except InputError as error:
        raise InputError(f"{case.image.name}: {error}") from error
    layers, gland = read_layers(case.labels, scan.geometry.grid, case.value_names)
    if case.fibroglandular:
        gland = read_mask(case.fibroglandular, scan.geometry.grid)
    if case.excluded and gland is not None:
        gland = _less(gland, read_mask(case.excluded, scan.geometry.grid))
    labels = scan.geometry.beam_view(layers)
    _mark_unlabelled(labels, scan.voxels, scan.spacing_mm)
    return Truth(scan, labels, None if gland is None else scan.geometry.beam_view(gland))


def _corrected_result(file: Path) -> Truth:
    """A saved result has no need of its scan's file: it holds the working image."""
    result = load_result(file)
    if not result.corrections:
        raise InputError(f"this result has no corrections; to train on its label maps, add the scan as {SCAN_FILE}")
    working = result.scan
    sizes = zip(working.image.shape, working.geometry.shape, strict=True)
    nearest = np.ix_(*(((np.arange(count) + 0.5) * size / count).astype(int) for count, size in sizes))
    labels, gland, excluded = (
        working.geometry.beam_view(paint())[nearest]
        for paint in (result.labels, result.fibroglandular_mask, result.excluded_mask)
    )
    return Truth(Scan.from_array(working.image, working.spacing_mm), labels, _less(gland, excluded))


def _less(gland: np.ndarray, excluded: np.ndarray) -> np.ndarray:
    return np.where(excluded, np.uint8(UNLABELLED), gland)


def boundaries_of(labels: np.ndarray, *, row_mm: float) -> np.ndarray:
    """(3, sweep, lateral) depths in mm from a label map: NaN where hidden or unlabelled, infinite where below."""
    depths = np.empty((BOUNDARIES, *labels.shape[::2]), np.float32)
    columns = np.arange(labels.shape[2])
    for index, frame in enumerate(labels):
        top = (frame > 0).argmax(axis=0)
        for boundary in range(1, BOUNDARIES + 1):
            row = (frame > boundary).argmax(axis=0)
            found, above = frame[row, columns], frame[row - 1, columns]
            is_seen = ((row > top) | (top == 0)) & ((found != UNLABELLED) | (above == boundary))
            depths[boundary - 1, index] = np.where(found > boundary, np.where(is_seen, row * row_mm, np.nan), np.inf)
        depths[:, index, frame[top, columns] == 0] = np.nan
    return depths


def _mark_unlabelled(labels: np.ndarray, voxels: np.ndarray, spacing_mm: tuple[float, ...]) -> None:
    """Decide, in place, what each unpainted voxel means. Refuse labels that cannot be layers under this skin."""
    painted = labels.max(axis=1) > 0
    if not painted.any():
        raise InputError("no layer is labelled")
    known, black = _known_columns(painted, spacing_mm), voxels[:: max(1, len(voxels) // 8)].min()
    frames, columns = (index[:: max(1, len(index) // 1999)] for index in np.nonzero(painted))
    _check_layered(labels[frames, :, columns], voxels[frames, :, columns] > black, row_mm=spacing_mm[1])
    for index, frame in enumerate(labels):
        if painted[index].any():
            known[index] &= ~_complete_frame(frame, voxels[index] > black, row_mm=spacing_mm[1])
        frame[:, ~known[index]] = UNLABELLED
    if (known & painted).sum() < painted.sum() / 2:
        raise InputError("most columns have an unlabelled gap between two layers; is a layer missing?")


def _check_layered(sample: np.ndarray, lit: np.ndarray, *, row_mm: float) -> None:
    """`sample` holds the labels of some painted columns, and `lit` where their image is not black."""
    if np.median(np.count_nonzero(sample, axis=1)) * row_mm < _SKIN_MM:
        raise InputError("its labels do not run down the beam; label axial or sagittal slices, not coronal ones")
    if (sample < np.maximum.accumulate(sample, axis=1))[sample > 0].mean() > _MOST_DISORDER:
        raise InputError(
            "its labels are not in the order 1 fat, 2 parenchyma, 3 muscle, 4 chest wall from the skin down"
        )
    if sample.max() == sample[sample > 0].min():
        raise InputError("only one layer is labelled; this looks like a mask, not a map of layers")
    top = (sample > 0).argmax(axis=1)
    bare_mm = (lit & (np.arange(sample.shape[1]) < top[:, None])).sum(axis=1) * row_mm
    is_sunk = (sample[np.arange(len(sample)), top] == Layer.FAT) & (bare_mm > _SKIN_MM)
    if is_sunk.mean() > 0.5 and sample.max() < Layer.CHEST_WALL:
        raise InputError(
            f"label 1 begins {np.median(bare_mm):.0f} mm under the skin, so it is not the fat; "
            "if the labels count from 0, use 1 fat, 2 parenchyma, 3 muscle, 4 chest wall"
        )


def _known_columns(painted: np.ndarray, spacing_mm: tuple[float, ...]) -> np.ndarray:
    """Where an unpainted column means no contact: in the slices that were worked on, and nowhere else."""
    if len(painted) == 1:
        return painted.copy()
    frames, sagittals = (
        ndimage.minimum_filter1d(painted, max(2, round(_SHORTEST_STROKE_MM / spacing_mm[2 * axis])), axis).any(axis)
        for axis in (1, 0)
    )
    if min(frames.mean(), sagittals.mean()) > _MOST_SLICES:
        return np.ones_like(painted)
    if frames.any() and sagittals.any():
        return painted | (frames[:, None] & sagittals)
    return painted | frames[:, None] | sagittals


def _complete_frame(frame: np.ndarray, lit: np.ndarray, *, row_mm: float) -> np.ndarray:
    """Fill in the skin and what lies under the last layer. Returns the columns with a hole, such as a mass leaves."""
    filled, columns, row = frame > 0, np.arange(frame.shape[1]), np.arange(len(frame))[:, None]
    (top, end), (lit_top, lit_end) = ((m.argmax(axis=0), len(m) - m[::-1].argmax(axis=0)) for m in (filled, lit))
    first, last = frame[top, columns], frame[end - 1, columns]
    holed = (first > 0) & ((end - top - filled.sum(axis=0)) * row_mm > _SLIP_MM)
    bare = (first == Layer.FAT) & (top > lit_top) & ((top - lit_top) * row_mm < _SKIN_MM)
    frame[:, bare] += (row >= lit_top[bare]) & (row < top[bare])
    short = (last > 0) & lit.any(axis=0) & ((lit_end - end) * row_mm > _SLIP_MM)
    beneath = np.where(last[short] >= Layer.MUSCLE, Layer.CHEST_WALL, UNLABELLED).astype(np.uint8)
    frame[:, short] += ((row >= end[short]) & (row < lit_end[short])) * beneath
    return holed
