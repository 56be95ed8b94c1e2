import subprocess
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "sample_data/simulated-breast"
RESULT_FILES = {
    "layers.seg.nrrd",
    "fibroglandular.seg.nrrd",
    "measurements.json",
    "report.html",
    "result.npz",
    "thumbnail.jpg",
}


def write_image(path, array, spacing=None, *, compress=False, vector=False):
    image = sitk.GetImageFromArray(np.ascontiguousarray(array), isVector=vector)
    if spacing is not None:
        image.SetSpacing([float(step) for step in spacing])
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, str(path), compress)
    return path


def write_scan(path, scan, **options):
    return write_image(path, scan.voxels, scan.spacing_mm[::-1], **options)


def read_array(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(str(path)))


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)


def command(*arguments, **options):
    return python("-m", "shadowlayer", *arguments, **options)


def names_in(folder):
    """Every folder that is written under a lock keeps that empty file, so it does not count."""
    return {path.name for path in folder.iterdir()} - {".lock"}
