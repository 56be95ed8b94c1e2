"""The inputs of `speed.py`: `python speed_inputs.py PART PHANTOM WORK` derives those of one part, in WORK."""

import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import Image

import shadowlayer
from shadowlayer.core.scan import Scan
from shadowlayer.inference.grid import prepare
from shadowlayer.io.nrrd_writer import write_nrrd
from shadowlayer.screening.screen import screened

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


def nnunet(scan: Scan, work: Path) -> None:
    """The slices that our own network is given. A spacing of 1 is its model's own, so it resamples nothing."""
    image = prepare(screened(scan)).image
    (work / "views").mkdir(exist_ok=True)
    for name, stack in {"axial": image, "sagittal": image.T}.items():
        sitk.WriteImage(sitk.GetImageFromArray(np.ascontiguousarray(stack)), work / f"views/{name}_0000.nrrd")


if __name__ == "__main__":
    part, phantom, work = sys.argv[1:]
    globals()[part](shadowlayer.read(phantom), Path(work))
