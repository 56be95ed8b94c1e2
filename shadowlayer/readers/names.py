"""Which files are scans, and what their results are called."""

import os
import re
from pathlib import Path

NRRD = (".nrrd", ".nhdr")
METAIMAGE = (".mha", ".mhd")
NIFTI = (".nii.gz", ".nii")
SINGLE_PICTURE = (".png", ".jpg", ".jpeg")
PICTURE = (*SINGLE_PICTURE, ".tif", ".tiff")
DICOM = (".dcm", ".dicom", ".ima")
_UNREAD = {
    "it is an archive; unpack it": (".zip", ".7z", ".rar", ".tar", ".tgz", ".gz"),
    "its format is not read; convert it to PNG, TIFF or NRRD": (
        ".bmp",
        ".gif",
        ".webp",
        ".avi",
        ".mp4",
        ".mov",
        ".hdr",
    ),
}
_LONGEST_NAME_BYTES = 200


def image_suffix(path: Path) -> str | None:
    suffixes = NRRD + METAIMAGE + NIFTI + PICTURE + DICOM
    return next((suffix for suffix in suffixes if path.name.lower().endswith(suffix)), None)


def unread_format(path: Path) -> str | None:
    """For a file that may well hold scans but is not read, the reason and the mend."""
    reasons = (reason for reason, suffixes in _UNREAD.items() if path.suffix.lower() in suffixes)
    return None if image_suffix(path) else next(reasons, None)


def is_dicom(path: Path) -> bool:
    """By its suffix or, where it has no known one, by its first bytes: a preamble, or an attribute of group 2 or 8."""
    if suffix := image_suffix(path):
        return suffix in DICOM
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(132)
    except OSError:
        return not path.suffix  # It may be a scan, and then its user must hear that it cannot be opened.
    has_no_preamble = start[:2] in (b"\2\0", b"\10\0") and start[2:4] in (b"\0\0", b"\1\0", b"\5\0", b"\10\0", b"\26\0")
    return start[128:] == b"DICM" or (has_no_preamble and b"1.2.840.10008." in start)


def data_files(header: Path) -> list[Path]:
    """Where a detached NRRD or MetaImage header keeps its values, if that is one file."""
    if image_suffix(header) not in (".nhdr", ".mhd"):
        return []
    with header.open("rb") as file:
        named = re.search(rb"^(?:data ?file:|ElementDataFile *=) *(.*?)\s*$", file.read(1 << 20), re.MULTILINE)
    files = [header.parent / os.fsdecode(named[1])] if named else []
    return [file for file in files if file.is_file()]


def scan_name(path: Path) -> str:
    """The file name less its image suffix, fit to be a folder's name with a suffix of its own."""
    name = path.name[: len(path.name) - len(image_suffix(path) or "")]
    while len(name.encode(errors="replace")) > _LONGEST_NAME_BYTES:
        name = name[:-1]
    return name.rstrip(". ") or "scan"


def scans_in(folder: str | Path) -> list[Path]:
    """The files that lie directly in a folder and have an image's suffix, without hidden files and segmentations."""
    paths = sorted(Path(folder).glob("[!.]*"))
    return [path for path in paths if path.is_file() and image_suffix(path) and not path.name.endswith(".seg.nrrd")]
