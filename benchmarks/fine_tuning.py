"""`shadowlayer train` on five phantoms of a scanner preset that no shipped model has seen, scored on others of it.

Options that are not listed here go to the command, such as --set epochs=20.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from shadowlayer.io.phantom_folder import save_phantom
from shadowlayer.phantom import make_phantom

CORRECTED = 5


def errors(mean: dict[str, float]) -> dict[str, float]:
    lines = {f"Boundary {k}, mm": mean[f"volume_boundary_{k}_mm"] for k in (1, 2, 3)}
    return {
        **lines,
        "Mean of the boundaries, mm": sum(lines.values()) / len(lines),
        "1 - mean IoU": 1 - mean["mean_iou"],
        "Density, percentage points": mean["density_error_points"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--look", default="filtered")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--count", type=int, default=12, help="how many to score on")
    options, more = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as work:
        for number in range(CORRECTED + options.count):
            phantom = make_phantom(options.first_seed + number, shape=(154, 320, 320), look=options.look)
            save_phantom(phantom, Path(work, "corrected" if number < CORRECTED else "others", phantom.scan.name))
        command = ["train", f"{work}/corrected", f"--validation={work}/others", f"--output={work}/bundle", *more]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "shadowlayer", *command], check=True, stdout=sys.stderr)
        seconds = time.perf_counter() - start
        scores = json.loads(Path(work, "bundle/scores.json").read_bytes())
    before = errors(scores["before"]["mean"])
    after = errors(scores["mean"])
    print("| Error | Before | After | Ratio |\n|---|---|---|---|")
    for name in before:
        print(f"| {name} | {before[name]:.3f} | {after[name]:.3f} | {after[name] / before[name]:.2f} |")
    print(f"The whole command took {seconds:.0f} s, with checking, scoring twice and export.")


if __name__ == "__main__":
    main()
