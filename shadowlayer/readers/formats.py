"""Any supported file to its grey values and header."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from shadowlayer.errors import InputError, ShadowLayerError
from shadowlayer.readers import names
from shadowlayer.readers.decoded import Decoded

# By name, so that each file waits only for its own format's library.
_FORMATS = [
    ("NRRD", names.NRRD, "itk_files:decode_nrrd"),
    ("DICOM", names.DICOM, "dicom.reader:decode_dicom"),
    ("NIfTI", names.NIFTI, "nifti_files:decode_nifti"),
    ("MetaImage", names.METAIMAGE, "itk_files:decode_metaimage"),
    ("PNG, JPEG or TIFF", names.PICTURE, "pillow_files:decode_picture"),
]


def decode(path: Path, *further_frames: Path) -> Decoded:
    """A file's grey values and header, in the file's own order. Only DICOM has further frames."""
    for file in (path, *further_frames):
        _check_readable(file)
    suffix = names.DICOM[0] if names.is_dicom(path) else names.image_suffix(path)
    if suffix is None:
        raise InputError(
            names.unread_format(path)
            or "this is not a DICOM file nor, by its name, a NRRD, NIfTI, MetaImage, PNG, JPEG or TIFF one"
        )
    title, decoder = next((title, decoder) for title, suffixes, decoder in _FORMATS if suffix in suffixes)
    decode_format = resolve_name(f"shadowlayer.readers.{decoder}")
    try:
        decoded = decode_format(path, *further_frames)
    except ShadowLayerError:
        raise
    except MemoryError as error:
        raise InputError("there is not enough memory to read it, or its header is damaged") from error
    except Exception as error:  # The libraries raise a dozen unrelated types on a damaged file.
        detached = ", or its data file is missing" if suffix in (".nhdr", ".mhd") else ""
        subject = "one of its frames" if further_frames else "the file"
        raise InputError(f"{subject} is cut off, damaged or not really {title}{detached}") from error
    if decoded.array.dtype.kind not in "uif":
        raise InputError(f"it holds {decoded.array.dtype} values, not grey levels")
    if decoded.array.dtype.kind == "f":
        return replace(decoded, array=_with_gaps_black(decoded.array))
    return decoded


def _check_readable(path: Path) -> None:
    try:
        if path.exists() and not path.is_file():
            raise InputError("this is a folder or a device, not a file")
        if not path.stat().st_size:
            raise InputError("the file is empty")
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"the file cannot be opened: {error.strerror}") from error


def _with_gaps_black(array: np.ndarray) -> np.ndarray:
    """Some tools store the space outside the scan as NaN."""
    if np.isfinite([array.min(), array.max()]).all():
        return array
    finite = np.isfinite(array)
    return np.where(finite, array, array.min(where=finite, initial=np.inf) if finite.any() else 0)
