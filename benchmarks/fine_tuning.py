"""`shadowlayer train` on five phantoms of an unseen scanner preset: what it gains there, and loses on real images.

The shipped model has learnt from every real image, so this starts from a model of the recipe's second round, which has
seen neither one fold of the hand-held images nor the whole-breast sweep. Finished runs in RUNS are kept. Options that
are not listed here go to the command, such as --set start_share=0.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import shadowlayer
from layer_paper import with_standard_error
from shadowlayer.bundle import LAYERS
from shadowlayer.networks import Networks
from shadowlayer_monai.data.tracings import Tracing, list_tracings
from shadowlayer_monai.metrics.scoring import score_picture
from tables import write_table
from traced import BOUNDARY_SCORES, RECIPE, Scores, hand_held_sets, values_of

TRAINED_ON = 5
BOUNDARIES = [f"Boundary {number} (mm)" for number in (1, 2, 3)]
DENSITY = "Density (percentage points)"
VOLUME_SCORES = [*(f"volume_boundary_{number}_mm" for number in (1, 2, 3)), "density_error_points"]
IMAGE_SCORES = [*BOUNDARY_SCORES, "picture_density_error_points"]


def command(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "shadowlayer", *map(str, words)], check=True, stdout=sys.stderr)


def fine_tuned(preset: str, options: argparse.Namespace, more: list[str]) -> Path:
    folder = options.runs / preset
    bundle = folder / "bundle"
    if not (bundle / LAYERS.folder).exists():
        parts = {"labelled": (options.first_seed, TRAINED_ON), "test": (options.first_seed + TRAINED_ON, options.count)}
        for name, (seed, count) in parts.items():
            if not (folder / name).exists():
                settings = [f"--look={preset}", f"--seed={seed}", f"--count={count}", "--size=240,240,120"]
                command("phantom", "-o", folder / name, *settings)
        data = [folder / "labelled", "--validation", folder / "test"]
        command("train", *data, "--bundle", options.bundle, "-o", bundle, *more)
    return bundle


def image_scores(bundle: Path, tracings: list[Tracing]) -> list[Scores]:
    networks = Networks(bundle)
    return [score_picture(shadowlayer.parse(tracing.read(), bundle=networks), tracing) for tracing in tracings]


def means(cases: list[Scores], keys: list[str]) -> list[str]:
    return [f"{np.mean(values_of(key, cases)):.2f}" for key in keys]


def changes(before: list[Scores], after: list[Scores], keys: list[str]) -> list[str]:
    return [with_standard_error(np.subtract(values_of(key, after), values_of(key, before)), "+") for key in keys]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--bundle", type=Path, required=True, help="the starting model")
    parser.add_argument("--folds", type=int, nargs="+", default=[1], help="those that it was not trained on")
    parser.add_argument("--breast", type=Path, required=True, help="BrEaST: the folder that holds images/ and masses/")
    parser.add_argument("--busi", type=Path, required=True, help="BUSI, likewise")
    parser.add_argument("--sweep", type=Path, required=True, help="the whole-breast sweep, likewise")
    parser.add_argument("--runs", type=Path, required=True, help="where the phantoms and the bundles are kept")
    parser.add_argument("--looks", nargs="+", default=["filtered", "dated"], help="scanner presets")
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--count", type=int, default=8, help="how many phantoms to score on")
    options, more = parser.parse_known_args()
    bundles = {preset: fine_tuned(preset, options, more) for preset in options.looks}

    rows: list[list[str | None]] = []
    for preset, bundle in bundles.items():
        scores = json.loads((bundle / "scores.json").read_bytes())
        before, after = (list(part["cases"].values()) for part in (scores["before"], scores))
        rows.append([f"`{preset}`", "Before", *means(before, VOLUME_SCORES)])
        rows.append([None, "After", *means(after, VOLUME_SCORES)])
        rows.append([None, "Change", *changes(before, after, VOLUME_SCORES)])
    write_table("training", "on the same scanner", ["Scanner preset", "Error", *BOUNDARIES, DENSITY], rows)

    sets = {
        "hand-held images": [tracing for tracings in hand_held_sets(options).values() for tracing in tracings],
        "whole-breast slices": list_tracings(options.sweep, RECIPE / "whole-breast"),
    }
    for name, tracings in sets.items():
        before = image_scores(options.bundle, tracings)
        rows = [["Before fine-tuning", *means(before, IMAGE_SCORES)]]
        for preset, bundle in bundles.items():
            rows.append([f"Change after `{preset}`", *changes(before, image_scores(bundle, tracings), IMAGE_SCORES)])
        write_table("training", f"on {name}", [f"Error on {len(tracings)} {name}", *BOUNDARIES, DENSITY], rows)


if __name__ == "__main__":
    main()
