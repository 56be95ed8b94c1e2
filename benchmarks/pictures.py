"""Boundary error on real pictures, by cross-validation over patients.

Trains one bundle for each fold that RUNS does not hold yet, by the recipe's second round, and scores each picture with
the layer and shadow models that never saw it. Options that are not listed here go to the training config: it needs
--bundle_root, the first round, which saw no picture.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np

import shadowlayer
from shadowlayer.bundle import LAYERS, shipped_bundle
from shadowlayer.networks import Networks
from shadowlayer_monai.data.tracings import Tracing, list_tracings
from shadowlayer_monai.metrics.scoring import score_picture

CONFIGS = ("train.yaml", "layers_shipped.yaml", "layers_second_round.yaml")


def train_fold(fold: int, pictures: Path, bundle: Path, overrides: list[str]) -> None:
    config = [str(shipped_bundle() / "configs" / name) for name in CONFIGS]
    options = [f"--pictures_dir={pictures}", f"--held_out_folds=[{fold}]", f"--output_dir={bundle}", *overrides]
    subprocess.run([sys.executable, "-m", "monai.bundle", "run", f"--config_file={config}", *options], check=True)


def confident_lines_mm(tracing: Tracing) -> dict[int, np.ndarray]:
    _, rows, columns = tracing.read().voxels.shape
    depths_mm = tracing.depths(columns).clip(0, 1) * rows * tracing.pixel_mm
    return {boundary: depths_mm[boundary] for boundary in tracing.confident_lines}


def constant_depth_errors(training: list[Tracing], scored: list[Tracing]) -> list[list[float]]:
    """The errors of guessing the training pictures' median depth."""
    known, lines = ([confident_lines_mm(tracing) for tracing in group] for group in (training, scored))
    guesses = [np.median([np.nanmean(line[k]) for line in known if k in line]) for k in range(3)]
    return [[float(np.nanmean(np.abs(line[k] - guesses[k]))) for line in lines if k in line] for k in range(3)]


def print_row(title: str, errors: list[list[float]]) -> None:
    cells = [
        f"{np.mean(e):.2f} ± {np.std(e, ddof=1) / len(e) ** 0.5:.2f}, median {np.median(e):.2f} ({len(e)})"
        for e in errors
    ]
    print("|", " | ".join([title, *cells]), "|")


def pooled(by_fold: dict[int, list[list[float]]], folds: list[int]) -> list[list[float]]:
    return [[error for fold in folds for error in by_fold[fold][k]] for k in range(3)]


def add_fold_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pictures", type=Path, required=True, help="the folder that holds images/ and masses/")
    parser.add_argument("--runs", type=Path, required=True, help="where fold-0, fold-1, ... are kept")
    parser.add_argument("--shadow-runs", type=Path, required=True, help="the RUNS of shadows.py, with the same folds")
    parser.add_argument("--folds", type=int, nargs="+", default=[0, 1, 2, 3, 4])


def fold_networks(options: argparse.Namespace, fold: int) -> Networks:
    networks = Networks(options.runs / f"fold-{fold}")
    networks.shadows = Networks(options.shadow_runs / f"fold-{fold}").shadows
    return networks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_fold_options(parser)
    options, overrides = parser.parse_known_args()
    tracings = list_tracings(options.pictures, shipped_bundle() / "recipe")
    errors, constant, measured = {}, {}, []
    print("| Error in mm: mean ± standard error, median (lines) | 1 | 2 | 3 |\n|---|---|---|---|")
    for fold in options.folds:
        bundle = options.runs / f"fold-{fold}"
        if not (bundle / LAYERS.onnx_file).exists():
            train_fold(fold, options.pictures, bundle, overrides)
        network = fold_networks(options, fold)
        scored = [tracing for tracing in tracings if tracing.fold == fold]
        results = [shadowlayer.parse(tracing.read(), bundle=network) for tracing in scored]
        scores = list(map(score_picture, results, scored))
        measured += [result.measurements for result in results]
        errors[fold] = [
            [s[name] for s in scores if name in s] for name in (f"picture_boundary_{k}_mm" for k in (1, 2, 3))
        ]
        constant[fold] = constant_depth_errors([tracing for tracing in tracings if tracing.fold != fold], scored)
        print_row(f"Fold {fold}", errors[fold])
    print_row("These folds together", pooled(errors, options.folds))
    print_row("A constant depth", pooled(constant, options.folds))
    print(f"Columns left out for shadow: {np.mean([m.shadowed_percent for m in measured]):.1f}% on average.")


if __name__ == "__main__":
    main()
