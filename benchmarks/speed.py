"""Whole-process time and peak memory of every feature through every interface, beside a peer. Needs Linux or macOS.

The peer is any script that is called as `python PEER IN OUT`. The inputs are phantoms that nothing was tuned on.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

Command = list[str | Path]

HERE, PYTHON = Path(__file__).parent, sys.executable
SHADOWLAYER: Command = [PYTHON, "-m", "shadowlayer"]
API = "import sys, shadowlayer as s; s.parse(s.read(sys.argv[1])).save(sys.argv[2])"
FLOOR = """
import sys, pathlib, shadowlayer
from shadowlayer.io.nrrd_writer import write_fibroglandular, write_layers
scan = shadowlayer.read(sys.argv[1], depth_axis="+y")
scan.voxels[:] = 1
for write in (write_layers, write_fibroglandular):
    write(pathlib.Path(sys.argv[2]), scan.voxels, scan.geometry.grid)
"""
AGREEMENT = """
import sys, SimpleITK as sitk
for name in ("layers", "fibroglandular"):
    one, other = (sitk.GetArrayFromImage(sitk.ReadImage(f"{folder}/{name}.seg.nrrd")) for folder in sys.argv[1:])
    print(f"Bundle config and command line agree on {(one == other).mean():.5%} of the voxels of {name}.")
"""
SIZES = {
    "picture": ("500,500,1", "40,40,1"),
    "small": ("220,200,60", "110,45,54"),
    "full": ("865,682,348", "173,49.786,165.535"),
}
PARTS = ("start", "picture", "clip", "small", "full", "scaling", "cohort", "slicer", "training")


def run(command: Command) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak GB. This process stays small, since a child starts with its parent's peak."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak_gb


class Benchmark:
    """Each of `PARTS` is a method that prints a table."""

    def __init__(self, work: Path, repeats: int, peer: Path | None) -> None:
        self.work, self.out, self.repeats, self.peer = work, work / "out", repeats, peer

    def start(self) -> None:
        self._table({"`--help`": [*SHADOWLAYER, "--help"], "`import monai`": [PYTHON, "-c", "import monai"]})

    def picture(self) -> None:
        self._derive("picture", "picture")
        as_png = self._parse("picture.png", "--spacing=0.08")
        self._interfaces("picture", {"`parse`, PNG": as_png, "`import monai`": [PYTHON, "-c", "import monai"]})

    def clip(self) -> None:
        self._derive("clip", "picture")
        command = [*SHADOWLAYER, "shadows", self.work / "clip.dcm", "-o", self.out]
        self._table({"`shadows`, 100 DICOM frames of 500 x 500": command})

    def small(self) -> None:
        self._interfaces("small", {})

    def full(self) -> None:
        self._derive("full", "full")
        others: dict[str, Command] = {
            "`parse`, compressed NIfTI": self._parse("full.nii.gz"),
            "`parse`, Invenia DICOM": self._parse("full.dcm"),
            "`parse`, 348 DICOM files": self._parse("frames"),
            "`parse --dicom --nifti`, Invenia DICOM": self._parse("full.dcm", "--dicom", "--nifti"),
            "The floor: read, and write two even label maps": [PYTHON, "-c", FLOOR, self._phantom("full"), self.out],
        }
        self._interfaces("full", others)

    def scaling(self) -> None:
        self._derive("scaling", "full")
        files = {"21": "tenth.nrrd", "205": "full/scan.nrrd", "989": "largest.nrrd"}
        self._table({f"`parse`, {millions} million voxels": self._parse(file) for millions, file in files.items()})

    def cohort(self) -> None:
        self._derive("cohort", "small")
        commands = {f"`parse`, {count} small DICOM volumes": self._parse(f"cohort-{count}") for count in (10, 100)}
        self._table({**commands, "The same 100 again": self._parse("cohort-100")}, repeats=1)

    def slicer(self) -> None:
        subprocess.run([PYTHON, HERE / "corrections.py", "--scan", self._phantom("full")], check=True)

    def training(self) -> None:
        subprocess.run([PYTHON, HERE / "training_data.py"], check=True)

    def _interfaces(self, size: str, others: dict[str, Command]) -> None:
        scan, config = self._phantom(size), HERE.parent / "monai_bundle/configs/inference.yaml"
        folders = [f"--dataset_dir={scan.parent}", f"--output_dir={self.out}/bundle"]
        commands: dict[str, Command] = {
            "`parse`, compressed NRRD": self._parse(f"{size}/scan.nrrd"),
            "Python": [PYTHON, "-c", API, scan, self.out / "api"],
            "Bundle config": [PYTHON, "-m", "monai.bundle", "run", f"--config_file={config}", *folders],
            "`shadows`": [*SHADOWLAYER, "shadows", scan, "-o", self.out / "shadows"],
            **others,
        }
        if self.peer and size != "picture":
            commands["Peer"] = [PYTHON, self.peer, scan, self.out / "peer.nrrd"]
        self._table(commands)
        subprocess.run([PYTHON, "-c", AGREEMENT, self.out / "scan.nrrd/scan", self.out / "bundle/scan"], check=True)

    def _parse(self, name: str, *options: str) -> Command:
        return [
            *SHADOWLAYER,
            "parse",
            self.work / name,
            "-o",
            self.out / "".join([Path(name).name, *options]),
            *options,
        ]

    def _table(self, commands: dict[str, Command], *, repeats: int | None = None) -> None:
        """The commands take turns, so that a change in the machine's speed falls on all alike."""
        rounds = []
        for _ in range(repeats or self.repeats):
            shutil.rmtree(self.out, ignore_errors=True)
            self.out.mkdir(parents=True)
            rounds.append({title: run(command) for title, command in commands.items()})
        columns = {title: list(zip(*(timings[title] for timings in rounds), strict=True)) for title in commands}
        peer_s = statistics.median(columns["Peer"][0]) if "Peer" in columns else None
        print("| | Median s | Range | CPU s | Peak GB | Times as fast as the peer |\n" + "|---" * 6 + "|")
        for title, (times, cpu, peaks) in columns.items():
            median, spread = statistics.median(times), f"{min(times):.2f} to {max(times):.2f}"
            ratio = f"{peer_s / median:.1f}" if peer_s else ""
            print(f"| {title} | {median:.2f} | {spread} | {statistics.median(cpu):.2f} | {max(peaks):.2f} | {ratio} |")
        sys.stdout.flush()

    def _phantom(self, size: str) -> Path:
        """Alone in its folder, for the bundle's config."""
        scan, (voxels, extent) = self.work / size / "scan.nrrd", SIZES[size]
        if not scan.exists():
            options = ["--seed=3000", f"--size={voxels}", f"--extent={extent}"]
            seconds, _, peak_gb = run([*SHADOWLAYER, "phantom", "-o", self.work, *options])
            print(f"Simulating {voxels} voxels took {seconds:.1f} s and {peak_gb:.2f} GB.\n", flush=True)
            scan.parent.mkdir(exist_ok=True)
            (self.work / "phantom-3000/scan.nrrd").rename(scan)
        return scan

    def _derive(self, part: str, size: str) -> None:
        self._phantom(size)
        run([PYTHON, HERE / "speed_inputs.py", part, self.work])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--work", type=Path, help="keep the phantoms here, for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        benchmark = Benchmark(options.work or Path(temporary), options.repeats, options.peer)
        for part in options.parts:
            print(f"\n## {part.capitalize()}\n", flush=True)
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
