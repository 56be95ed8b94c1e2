"""Whole-process time and peak memory: a full volume from each format and into DICOM, and cohorts of 10 and 100."""

import argparse
import multiprocessing
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from speed import run

PARSE = [sys.executable, "-m", "shadowlayer", "parse"]
FLOOR = """
import sys, pathlib, shadowlayer
from shadowlayer.io.nrrd_writer import write_fibroglandular, write_layers
scan = shadowlayer.read(sys.argv[1], depth_axis="+y")
scan.voxels[:] = 1
for write in (write_layers, write_fibroglandular):
    write(pathlib.Path(sys.argv[2]), scan.voxels, scan.geometry.grid)
"""


def write_inputs(work: Path, with_full: bool) -> None:
    """In a process of its own, since a child starts with its parent's peak memory."""
    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    import dicom_files as dicom
    from helpers import write_scan
    from shadowlayer.phantom import make_phantom

    small = make_phantom(3001, shape=(60, 200, 220), extent_mm=(54.0, 45.0, 110.0)).scan
    for number in range(100):
        path = dicom.save(dicom.invenia(small, PatientID=str(number // 2)), work / f"100/{number}")
        if number < 10:
            (work / "10").mkdir(exist_ok=True)
            os.link(path, work / "10" / path.name)
    if with_full:
        full = make_phantom(3000, shape=(348, 682, 865)).scan
        dicom.save(dicom.invenia(full), work / "full.dcm")
        dicom.save_frames(full, work / "frames")
        for name in ("full.nrrd", "full.nii.gz"):
            write_scan(work / name, full, compress=True)


def print_row(title: str, command: list[str | Path], repeats: int, *, cleared: Path | None) -> None:
    rounds = []
    for _ in range(repeats):
        if cleared:
            shutil.rmtree(cleared, ignore_errors=True)
        before = os.times()
        seconds, peak = run(command)[:2]
        rounds.append((seconds, sum(os.times()[2:4]) - sum(before[2:4]), peak))
    print(f"| {title} |", *(f"{statistics.median(column):.2f} |" for column in zip(*rounds, strict=True)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-full", action="store_true", help="only the cohorts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work, out = Path(folder), Path(folder, "out")
        writer = multiprocessing.get_context("spawn").Process(target=write_inputs, args=(work, not options.no_full))
        writer.start()
        writer.join()
        print("| | Seconds | CPU seconds | Peak GB |\n|---|---|---|---|")
        full: dict[str, list[str | Path]] = {
            "Full volume, compressed NRRD": [*PARSE, work / "full.nrrd", "-o", out],
            "Its floor: reading it, and writing two even label maps": [
                sys.executable,
                "-c",
                FLOOR,
                work / "full.nrrd",
                work,
            ],
            "Full volume, compressed NIfTI": [*PARSE, work / "full.nii.gz", "-o", out],
            "Full volume, Invenia DICOM": [*PARSE, work / "full.dcm", "-o", out],
            "Full volume, 348 DICOM files": [*PARSE, work / "frames", "-o", out],
            "Full volume, Invenia DICOM, `--dicom --nifti`": [
                *PARSE,
                work / "full.dcm",
                "-o",
                out,
                "--dicom",
                "--nifti",
            ],
        }
        for title, command in ({} if options.no_full else full).items():
            print_row(title, command, options.repeats, cleared=out)
        for count in (10, 100):
            print_row(f"{count} small DICOM volumes", [*PARSE, work / str(count), "-o", out], 1, cleared=out)
        print_row("The same 100 again", [*PARSE, work / "100", "-o", out], options.repeats, cleared=None)


if __name__ == "__main__":
    main()
