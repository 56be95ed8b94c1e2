"""Which files are scans, and what their results are called."""

import hashlib
import os
from pathlib import Path

NRRD = (".nrrd", ".nhdr")
METAIMAGE = (".mha", ".mhd")
NIFTI = (".nii.gz", ".nii")
PICTURE = (".png", ".jpg", ".jpeg", ".tif", ".tiff")


def image_suffix(path: Path) -> str | None:
    return next((suffix for suffix in NRRD + METAIMAGE + NIFTI + PICTURE if path.name.lower().endswith(suffix)), None)


def scan_name(path: Path) -> str:
    """The file name less its image suffix, fit to be a folder's name."""
    return path.name[: len(path.name) - len(image_suffix(path) or "")].rstrip(". ") or "scan"


def source_key(path: Path) -> str:
    return hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:8]


def scans_in(folder: str | Path) -> list[Path]:
    """The scans that lie directly in a folder, without hidden files and segmentations."""
    paths = sorted(Path(folder).glob("[!.]*"))
    return [path for path in paths if path.is_file() and image_suffix(path) and not path.name.endswith(".seg.nrrd")]
