"""Finding what a person changed in a result's label maps."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from shadowlayer.core.geometry import Geometry
from shadowlayer.core.labels import Layer
from shadowlayer.corrections.paint import EXCLUDED, GLAND, NOT_GLAND, TISSUE_BITS, Paint
from shadowlayer.errors import InputError

if TYPE_CHECKING:
    from shadowlayer.layers.result import Result


def paint_from_edits(
    result: "Result", labels: np.ndarray | None, fibroglandular: np.ndarray | None, excluded: np.ndarray | None
) -> Paint:
    """The result's paint, with all that differs in the edited maps.

    Fibroglandular tissue lies only in the parenchyma. So painting it makes parenchyma, and painting another layer
    over it removes it.
    """
    geometry, paint = result.scan.geometry, result.corrections.paint
    codes: dict[int, np.ndarray] = {}

    def changes(edited: np.ndarray, current: np.ndarray, *, is_mask: bool = True) -> Iterator[tuple[np.ndarray, ...]]:
        """The codes, the edited plane and the changed voxels of each frame that has any."""
        for frame, (given, old) in enumerate(zip(_beams(edited, geometry), geometry.beam_view(current), strict=True)):
            new = (given != 0).view(np.uint8) if is_mask else given
            if (changed := new != old).any():
                if frame not in codes:
                    codes[frame] = paint.codes(frame, new.shape)
                yield codes[frame], new, changed

    if labels is not None:
        for plane, new, changed in changes(labels, result.labels(), is_mask=False):
            if not np.isin(values := new[changed], (0, *Layer)).all():
                raise InputError("the edited layers hold labels other than 0 to 4")
            plane[changed] = plane[changed] & EXCLUDED | (1 + values.astype(np.uint8))
    if fibroglandular is not None:
        for plane, new, changed in changes(fibroglandular, result.fibroglandular_mask()):
            tissue = plane[changed].astype(int) & TISSUE_BITS
            erased = np.select([tissue == 0, tissue == GLAND], [NOT_GLAND, 1 + Layer.PARENCHYMA], tissue)
            plane[changed] = plane[changed] & EXCLUDED | np.where(new[changed], GLAND, erased)
    if excluded is not None:
        for plane, _, changed in changes(excluded, result.excluded_mask()):
            plane[changed] ^= EXCLUDED
    return paint.with_frames(codes.items()) if codes else paint


def marks_margin(edited: np.ndarray, geometry: Geometry) -> bool:
    """Whether a map holds anything on the margin around the scan, where no paint is kept."""
    beams = geometry.beam_view(edited)
    return beams.size < edited.size and bool(np.count_nonzero(beams) < np.count_nonzero(edited))


def _beams(edited: np.ndarray, geometry: Geometry) -> np.ndarray:
    if np.shape(edited) != geometry.grid.size[::-1]:
        raise InputError(f"an edited map must have the shape {geometry.grid.size[::-1]}, not {np.shape(edited)}")
    return geometry.beam_view(edited)
