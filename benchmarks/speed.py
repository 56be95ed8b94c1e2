"""Whole-process time and peak memory of each interface, beside a peer, and how well the two routes agree.

The peer is any script that is called as `python PEER IN OUT`. Needs Linux or macOS.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PYTHON = sys.executable
API = "import sys, shadowlayer as s; s.parse(s.read(sys.argv[1])).save(sys.argv[2])"
AGREEMENT = """
import sys, SimpleITK as sitk
for name in ("layers", "fibroglandular"):
    one, other = (sitk.GetArrayFromImage(sitk.ReadImage(f"{folder}/{name}.seg.nrrd")) for folder in sys.argv[1:])
    print(f"Bundle config and command line agree on {(one == other).mean():.5%} of the voxels of {name}.")
"""
SIZES = {
    "picture": ("500,500,1", "40,40,1"),
    "small": ("220,200,60", "110,45,60"),
    "full": ("865,682,348", "173,49.786,165.535"),
}


def run(command: list[str | Path]) -> tuple[float, float]:
    """Seconds and peak GB. This process stays small, since a child starts with its parent's peak."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def compare(name: str, work: Path, options: argparse.Namespace) -> None:
    size, extent = SIZES[name]
    seconds, _ = run(
        [PYTHON, "-m", "shadowlayer", "phantom", "-o", work, "--seed=3000", f"--size={size}", f"--extent={extent}"]
    )
    print(
        f"\n{name}: {size} voxels, simulated in {seconds:.1f} s\n\n| | Median s | Range | Peak GB |\n|---|---|---|---|"
    )
    scan = work / "in/scan.nrrd"
    scan.parent.mkdir()
    (work / "phantom-3000/scan.nrrd").rename(scan)
    config = Path(__file__).parent.parent / "monai_bundle/configs/inference.yaml"
    commands: dict[str, list[str | Path]] = {
        "Command line": [PYTHON, "-m", "shadowlayer", "parse", scan, "-o", work / "cli"],
        "`shadows` command": [PYTHON, "-m", "shadowlayer", "shadows", scan, "-o", work / "shadows"],
        "Python": [PYTHON, "-c", API, scan, work / "api"],
        "Bundle config": [
            PYTHON,
            "-m",
            "monai.bundle",
            "run",
            f"--config_file={config}",
            f"--dataset_dir={scan.parent}",
            f"--output_dir={work}/bundle",
        ],
    }
    if options.peer and name != "picture":
        commands["Peer"] = [PYTHON, options.peer, scan, work / "peer.nrrd"]
    rounds = [{title: run(command) for title, command in commands.items()} for _ in range(options.repeats)]
    medians = {}
    for title in commands:
        times, peaks = zip(*(timings[title] for timings in rounds), strict=True)
        medians[title] = statistics.median(times)
        print(
            f"| {title} | {medians[title]:.2f} | {min(times):.2f} to {max(times):.2f} | {max(peaks):.2f} |", flush=True
        )
    if "Peer" in medians:
        print(
            f"The command line is {medians['Peer'] / medians['Command line']:.1f} times as fast as the peer.",
            flush=True,
        )
    subprocess.run([PYTHON, "-c", AGREEMENT, work / "cli/scan", work / "bundle/scan"], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    options = parser.parse_args()
    for name in options.sizes:
        with tempfile.TemporaryDirectory() as work:
            compare(name, Path(work), options)


if __name__ == "__main__":
    main()
