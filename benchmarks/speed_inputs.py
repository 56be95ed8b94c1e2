"""The inputs of `speed.py`: `python speed_inputs.py PART WORK` derives them from the phantoms that are in WORK."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import shadowlayer
from shadowlayer.io.nrrd_stream import write_nrrd
from shadowlayer.io.scan import Scan

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import dicom_files as dicom
from helpers import write_scan


def picture(scan: Scan, work: Path) -> None:
    Image.fromarray(scan.voxels[0]).save(work / "picture.png")


def clip(scan: Scan, work: Path) -> None:
    frames = [np.roll(scan.voxels[0], shift, axis=1) for shift in range(100)]
    dicom.save(dicom.ultrasound(np.array(frames), FrameTime=33), work / "clip.dcm")


def full(scan: Scan, work: Path) -> None:
    dicom.save(dicom.invenia(scan), work / "full.dcm")
    dicom.save_frames(scan, work / "frames")
    write_scan(work / "full.nii.gz", scan, compress=True)


def scaling(scan: Scan, work: Path) -> None:
    """A tenth of the frames; and the volume mirrored until it is just under the size limit."""
    assert scan.spacing_mm
    for name, voxels in {
        "tenth": scan.voxels[157:192],
        "largest": np.pad(scan.voxels, ((0, 490), (0, 0), (0, 865)), mode="symmetric"),
    }.items():
        write_nrrd(work / f"{name}.nrrd", voxels, Scan.from_array(voxels, scan.spacing_mm).geometry.grid, {})


def cohort(scan: Scan, work: Path) -> None:
    for count in (10, 100):
        for number in range(count):
            dicom.save(dicom.invenia(scan, PatientID=str(number // 2)), work / f"cohort-{count}/{number}")


if __name__ == "__main__":
    part, work = sys.argv[1], Path(sys.argv[2])
    write, size = {
        "picture": (picture, "picture"),
        "clip": (clip, "picture"),
        "full": (full, "full"),
        "scaling": (scaling, "full"),
        "cohort": (cohort, "small"),
    }[part]
    write(shadowlayer.read(work / size / "scan.nrrd"), work)
