"""Any supported file to its grey values and header."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from shadowlayer.core.scan import fill_non_finite
from shadowlayer.errors import InputError, ShadowLayerError
from shadowlayer.readers import names
from shadowlayer.readers.decoded import Decoded

# Decoders go by name, so that each file waits only for its own format's library.
_FORMATS = [
    ("NRRD", names.NRRD, "itk_files:decode_nrrd"),
    ("DICOM", names.DICOM, "dicom.reader:decode_dicom"),
    ("NIfTI", names.NIFTI, "nifti_files:decode_nifti"),
    ("MetaImage", names.METAIMAGE, "itk_files:decode_metaimage"),
    ("PNG, JPEG or TIFF", names.PILLOW, "pillow_files:decode_image"),
]
_LABEL_TOLERANCE = 0.1


def decode(path: Path, *further_frames: Path, as_labels: bool = False) -> Decoded:
    """Read a file's values and header, in the file's own order of axes.

    Args:
        path: A file of any supported format.
        *further_frames: The other files of a DICOM series.
        as_labels: Whether the values are classes. An indexed image then gives its indices, and integers that were
            stored with a scale factor are rounded to what they stand for.

    Returns:
        Finite values, and what the header says of them.

    Raises:
        InputError: With one line that names the cause.

    Example:
        >>> decode(Path("scan.nrrd")).grid.size
        (180, 210, 44)
    """
    for file in (path, *further_frames):
        _check_readable(file)
    suffix, title, decode_format = decoder_of(path)
    options = {"as_labels": as_labels} if suffix in names.PILLOW else {}
    try:
        decoded = decode_format(path, *further_frames, **options)
    except ShadowLayerError:
        raise
    except MemoryError as error:
        raise InputError("there is not enough memory to read it, or its header is damaged") from error
    except Exception as error:  # The libraries raise a dozen unrelated types on a damaged file.
        detached = ", or its data file is missing" if suffix in names.DETACHED else ""
        subject = "one of its frames" if further_frames else "the file"
        raise InputError(f"{subject} is cut off, damaged or not really {title}{detached}") from error
    if decoded.array.dtype.kind not in "uif":
        raise InputError(f"it holds {decoded.array.dtype} values, not grey levels")
    array = fill_non_finite(decoded.array)
    return replace(decoded, array=_rounded(array) if as_labels else array)


def decoder_of(path: Path) -> tuple[str, str, Callable[..., Decoded]]:
    """Import what reads a file's format.

    Args:
        path: The file.

    Returns:
        The format's suffix, its name and its decoder.

    Raises:
        InputError: If the format is not supported.
    """
    suffix = names.DICOM[0] if names.is_dicom(path) else names.image_suffix(path)
    if suffix is None:
        raise InputError(
            names.unread_format(path)
            or "this is not a DICOM file, and it does not have the suffix of NRRD, NIfTI, MetaImage, PNG, JPEG or TIFF"
        )
    title, decoder = next((title, decoder) for title, suffixes, decoder in _FORMATS if suffix in suffixes)
    return suffix, title, resolve_name(f"shadowlayer.readers.{decoder}")


def _check_readable(path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            raise InputError("this is a folder or a device, not a file")
        if not path.stat().st_size:
            raise InputError("the file is empty")
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"the file cannot be opened: {error.strerror}") from error


def _rounded(labels: np.ndarray) -> np.ndarray:
    """Values that are far from whole numbers are no labels, and stay as they are for the caller to refuse."""
    if labels.dtype.kind != "f":
        return labels
    is_whole = all(np.abs(plane - np.rint(plane)).max() <= _LABEL_TOLERANCE for plane in labels)
    return np.rint(labels) if is_whole else labels
