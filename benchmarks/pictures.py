"""Boundary and density error on real hand-held images, by cross-validation over patients.

Trains one bundle for each fold that RUNS does not hold yet, by the recipe's second round. That round leaves out the
whole-breast sweep, so `whole_breast.py` can score these bundles too.
 Options that are not listed here go to the training
config: it needs --bundle_root, the first round, which saw no real image.
"""

import argparse
import subprocess
import sys

import shadowlayer
from shadowlayer.bundle import LAYERS, shipped_bundle
from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.metrics.scoring import score_picture
from traced import RECIPE, TUNING_FOLDS, Scores, add_fold_options, fold_networks, hand_held_sets, print_errors

CONFIGS = ("train.yaml", "layers_shipped.yaml", "layers_second_round.yaml")


def train_fold(fold: int, options: argparse.Namespace, overrides: list[str]) -> None:
    settings = {
        "config_file": [str(shipped_bundle() / "configs" / name) for name in CONFIGS],
        "pictures_dir": [str(options.breast), str(options.busi)],
        "tracings_dir": [str(RECIPE), str(RECIPE / "busi")],
        "held_out_folds": [fold],
        "output_dir": options.runs / f"fold-{fold}",
    }
    flags = [f"--{name}={value}" for name, value in settings.items()]
    subprocess.run([sys.executable, "-m", "monai.bundle", "run", *flags, *overrides], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_fold_options(parser)
    options, overrides = parser.parse_known_args()
    for fold in options.folds:
        if not (options.runs / f"fold-{fold}" / LAYERS.onnx_file).exists():
            train_fold(fold, options, overrides)
    networks = fold_networks(options)
    print("| Mean ± standard error, median (count) | 1, mm | 2, mm | 3, mm | Density, points |\n|---|---|---|---|---|")
    scored: list[tuple[Tracing, Scores]] = []
    for name, tracings in hand_held_sets(options).items():
        cases = [score_picture(shadowlayer.parse(each.read(), bundle=networks[each.fold]), each) for each in tracings]
        print_errors(name, cases)
        scored += zip(tracings, cases, strict=True)
    print_errors("Both sets", [scores for _, scores in scored])
    if untuned := [scores for tracing, scores in scored if tracing.fold not in TUNING_FOLDS]:
        print_errors("Both, in the folds that nothing was tuned on", untuned)


if __name__ == "__main__":
    main()
