"""A DICOM file's header, and what kind of object it describes."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, dcmread
from pydicom.uid import UID

_QUIET_LOCK = threading.RLock()


@contextmanager
def quietly() -> Iterator[None]:
    """The libraries' warnings and logs quote the values that they dislike, patients' names among them."""
    with _QUIET_LOCK, warnings.catch_warnings(action="ignore"):
        levels = {logger: logger.level for logger in map(logging.getLogger, ("pydicom", "highdicom"))}
        for logger in levels:
            logger.setLevel(logging.CRITICAL + 1)
        try:
            yield
        finally:
            for logger, level in levels.items():
                logger.setLevel(level)


def read_header(path: Path) -> Dataset:
    """Everything but the pixels. Old archives store files with no preamble, which `force` lets in."""
    header = dcmread(path, stop_before_pixels=True, force=True)
    if _holds_an_image(header) and not (header.get("Rows") and header.get("Columns")):
        raise ValueError("the header ends early")
    return header


def sop_class(header: Dataset) -> UID:
    return UID(header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID") or "")


def _holds_an_image(header: Dataset) -> bool:
    uid = sop_class(header)
    if uid.type != "SOP Class":
        return "Rows" in header or not header.get("SeriesInstanceUID")
    return "Image" in uid.name or "Volume Storage" in uid.name


def is_screenshot(header: Dataset) -> bool:
    """Whether it was made from a screen or another image. Converters file real scans in this way too."""
    return "Secondary Capture" in sop_class(header).name or "SECONDARY" in header.get("ImageType", ())


def foreign_kind(header: Dataset) -> str | None:
    """Why this is no ultrasound image, as a clause; None if it may be one. It quotes no free text."""
    if not _holds_an_image(header):
        uid = sop_class(header)
        return f"it is a DICOM {uid.name.removesuffix(' Storage') if uid.type else 'object'}, not an image"
    modality = str(header.get("Modality") or "")
    if modality not in ("US", "OT", "SC", ""):
        return f"it is not ultrasound: its modality is {modality if len(modality) <= 4 else 'another'}"
    return None


def frame_count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def numbers(value: Any, count: int) -> np.ndarray | None:
    """An attribute's value, if that is `count` finite numbers."""
    try:
        values = np.array(value, float).reshape(count)
    except (TypeError, ValueError):
        return None
    return values if np.isfinite(values).all() else None
