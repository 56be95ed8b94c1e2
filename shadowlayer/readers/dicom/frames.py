"""One frame's attributes, wherever its kind of file keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydicom import Dataset

from shadowlayer.readers.dicom.headers import frame_count, numbers
from shadowlayer.readers.dicom.invenia import states_its_radius


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a file.

    Attributes:
        header: The file's, which all its frames share.
        index: Its place in the file, from 0.
    """

    header: Dataset
    index: int = 0

    @cached_property
    def _groups(self) -> list[Dataset]:
        own = (self.header.get("PerFrameFunctionalGroupsSequence") or ())[self.index : self.index + 1]
        return [*own, *(self.header.get("SharedFunctionalGroupsSequence") or ())]

    @property
    def has_own_attributes(self) -> bool:
        """Whether the file has functional groups for each frame."""
        return "PerFrameFunctionalGroupsSequence" in self.header

    @property
    def has_own_position(self) -> bool:
        """Whether those groups hold a position."""
        macros = ("PlanePositionSequence", "PlanePositionVolumeSequence")
        return self.has_own_attributes and any(macro in self._groups[0] for macro in macros)

    def value(self, macro: str, keyword: str) -> Any:
        """Look in the frame's own functional group, then in the shared one, and then at the top level.

        Args:
            macro: The sequence that holds the attribute inside a functional group.
            keyword: The attribute.

        Returns:
            Its value, or None if it is nowhere.
        """
        items = (item for group in self._groups for item in group.get(macro) or () if keyword in item)
        return next(items, self.header).get(keyword)

    @cached_property
    def patient_position(self) -> np.ndarray | None:
        """Shape (3,): of the first pixel, in the patient's LPS in mm, if that is stated."""
        return numbers(self.value("PlanePositionSequence", "ImagePositionPatient"), 3)

    @cached_property
    def position(self) -> np.ndarray | None:
        """Of the first pixel, in mm. Enhanced US Volumes may state it only in a space of their own."""
        if self.patient_position is not None:
            return self.patient_position
        return numbers(self.value("PlanePositionVolumeSequence", "ImagePositionVolume"), 3)

    @cached_property
    def directions(self) -> np.ndarray:
        """3 x 3, with unit vectors as rows: along a row of pixels, down a column, and the normal to both."""
        if self.patient_position is not None:
            cosines = numbers(self.value("PlaneOrientationSequence", "ImageOrientationPatient"), 6)
        else:
            cosines = numbers(self.value("PlaneOrientationVolumeSequence", "ImageOrientationVolume"), 6)
        if cosines is None or abs(np.linalg.norm(normal := np.cross(cosines[:3], cosines[3:])) - 1) > 0.01:
            return np.eye(3)
        return np.array([cosines[:3], cosines[3:], normal])

    @property
    def stated_step_mm(self) -> float | None:
        """Spacing Between Slices, unless it is the 1 of a converter, which drops private attributes."""
        step = numbers(self.value("PixelMeasuresSequence", "SpacingBetweenSlices"), 1)
        placeholders = (0,) if states_its_radius(self.header) else (0, 1)
        return None if step is None or abs(step[0]) in placeholders else float(abs(step[0]))

    @property
    def shows_tissue(self) -> bool:
        """Whether it holds B-mode intensity, not flow or elasticity."""
        return self.value("ImageDataTypeSequence", "DataType") in (None, "TISSUE_INTENSITY")


def frames_of(headers: Sequence[Dataset]) -> list[Frame]:
    """List the frames of some files.

    Args:
        headers: From `read_header`.

    Returns:
        Their frames, file after file, as they are stored.
    """
    return [Frame(header, index) for header in headers for index in range(frame_count(header))]
