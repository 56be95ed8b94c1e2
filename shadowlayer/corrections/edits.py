"""Finding what a person changed in the label maps."""

from collections.abc import Iterator

import numpy as np

from shadowlayer.core.geometry import Geometry
from shadowlayer.core.labels import Layer
from shadowlayer.corrections.paint import (
    DECIDED,
    EXCLUDED,
    FIBROGLANDULAR,
    MASKED,
    NOT_FIBROGLANDULAR,
    TISSUE_BITS,
    Paint,
)
from shadowlayer.corrections.protocols import Correctable
from shadowlayer.errors import InputError

_OTHER_BITS = EXCLUDED | MASKED | DECIDED


def paint_from_edits(
    result: Correctable, labels: np.ndarray | None, fibroglandular: np.ndarray | None, excluded: np.ndarray | None
) -> Paint:
    """Add to a result's paint every voxel that differs in the edited maps.

    Fibroglandular tissue lies only in the parenchyma. So painting it makes parenchyma, and painting another layer
    over it removes it.

    Args:
        result: What the maps were edited from.
        labels: An edited copy of its `labels()`, or None if that was not edited.
        fibroglandular: The same of its `fibroglandular_mask()`.
        excluded: The same of its `excluded_mask()`.

    Returns:
        The earlier paint with the new over it.

    Raises:
        InputError: If a map has another shape, or `labels` has a value that is no layer.
    """
    geometry = result.scan.geometry
    paint = result.corrections.paint
    codes_by_frame: dict[int, np.ndarray] = {}

    def changes(edited: np.ndarray, current: np.ndarray, *, is_mask: bool = True) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield the codes, the edited values and the mask of changed voxels, for each frame that has any."""
        if np.shape(edited) != current.shape:
            raise InputError(f"an edited map must have the shape {current.shape}, not {np.shape(edited)}")
        for frame, (given, old) in enumerate(zip(geometry.beam_view(edited), geometry.beam_view(current), strict=True)):
            new = (given != 0).view(np.uint8) if is_mask else given
            changed = new != old
            if changed.any():
                if frame not in codes_by_frame:
                    codes_by_frame[frame] = paint.codes(frame, new.shape)
                yield codes_by_frame[frame], new, changed

    if labels is not None:
        for codes, new, changed in changes(labels, result.labels(), is_mask=False):
            values = new[changed]
            if not np.isin(values, (0, *Layer)).all():
                raise InputError("the edited layers hold labels other than 0 to 4")
            codes[changed] = codes[changed] & _OTHER_BITS | (1 + values.astype(np.uint8))
    if fibroglandular is not None:
        for codes, new, changed in changes(fibroglandular, result.fibroglandular_mask()):
            tissue = codes[changed].astype(int) & TISSUE_BITS
            # Erasing leaves the layer as it is: as solved, or as the parenchyma that was painted with the tissue.
            erased = np.select(
                [tissue == 0, tissue == FIBROGLANDULAR], [NOT_FIBROGLANDULAR, 1 + Layer.PARENCHYMA], tissue
            )
            codes[changed] = codes[changed] & _OTHER_BITS | np.where(new[changed], FIBROGLANDULAR, erased)
    if excluded is not None:
        for codes, _, changed in changes(excluded, result.excluded_mask()):
            codes[changed] ^= EXCLUDED
            codes[changed & (codes & MASKED > 0)] |= DECIDED
    return paint.with_frames(codes_by_frame.items()) if codes_by_frame else paint


def marks_margin(edited: np.ndarray, geometry: Geometry) -> bool:
    """Say whether a label map holds anything on the margin around the scan, where no paint is kept.

    Args:
        edited: A label map in the file's axis order.
        geometry: Where the scan lies in that file.

    Returns:
        True if any voxel outside the scan is not 0.
    """
    inner = geometry.beam_view(edited)
    return inner.size < edited.size and bool(np.count_nonzero(inner) < np.count_nonzero(edited))
