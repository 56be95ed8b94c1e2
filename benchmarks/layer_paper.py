"""The layer paper's table: each method and the default network on the same data and steps, by cross-validation.

Runs that RUNS already holds are kept, and the table is printed from whatever is there. Options that are not listed
here, written as --name=value, go to the training config.
"""

import argparse
import json
import multiprocessing
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from fire.parser import DefaultParseValue

from shadowlayer.bundle import shipped_bundle
from shadowlayer.core.labels import Layer
from shadowlayer_monai.metrics.score_files import with_spread
from shadowlayer_monai.metrics.scoring import columns_of
from shadowlayer_monai.workflows.crossvalidation import Run
from shadowlayer_monai.workflows.layer_runs import TRAINING_FILE

CONFIGS = shipped_bundle() / "configs"
METHODS = [*yaml.safe_load((CONFIGS / "layers_paper.yaml").read_text())["methods"], "default"]
COLUMNS = {
    **{f"iou_{layer.key}": f"IoU {layer.key.replace('_', ' ')}" for layer in Layer},
    **{f"boundary_{k}_mm": f"Line {k}, mm" for k in (1, 2, 3)},
    "density_error_points": "Density, percentage points",
}


def planned(options: argparse.Namespace, overrides: dict[str, Any], method: str, fold: int) -> Run:
    shared = {
        "cache_dir": str(options.runs.absolute() / "cache"),
        "epochs": 1,
        "steps_per_epoch": options.steps,
        "batch_size": 8,
        "export": False,
        "seed": fold,
        "num_workers": 0,
    }
    if options.pictures:
        shared |= {"pictures_dir": str(options.pictures), "held_out_folds": [fold]}
    else:
        shared |= {"dataset_dir": str(options.volumes), "folds": "loo", "fold": fold}
    if method == "default":
        # The shipped network and optimiser, on the same data as the others and so without simulated slices.
        overlay = "layers_shipped.yaml"
        shares = {"pictures": 0.3, "panorama": 0.2, "volume": 0.3, "graft": 0.15}
        own = {"encoder_weights": options.resnet_weights, "simulated_phantoms": 0, "shares": shares}
    else:
        overlay = "layers_paper.yaml"
        own = {"method": method, "width": options.width, "edge_steps_per_epoch": options.steps // 2}
    return Run(options.runs / f"{method}-{fold}", [overlay], {**shared, **own, **overrides})


def finish(run: Run) -> None:
    """One run's failure must not cost the others."""
    start = time.perf_counter()
    run.output_dir.mkdir(parents=True, exist_ok=True)
    try:
        with (run.output_dir / "log.txt").open("a") as log, redirect_stdout(log):
            run()
    except Exception:
        traceback.print_exc()
    print(f"{run.output_dir.name}: {time.perf_counter() - start:.0f} s", file=sys.stderr, flush=True)


def is_done(run: Run) -> bool:
    return (run.output_dir / TRAINING_FILE).exists()


def print_table(runs: dict[str, list[Run]]) -> None:
    print("| Mean ± SD over cases | Folds |", " | ".join(COLUMNS.values()), "| Lines by fold, mm |")
    print("|---" * (len(COLUMNS) + 3) + "|")
    for method, folds in runs.items():
        scores = [run.scores()[0].values() for run in folds]
        pooled = columns_of(
            {name.removeprefix("picture_").removeprefix("volume_"): value for name, value in case.items()}
            for cases in scores
            for case in cases
        )
        lines = [np.mean([mm for case in cases for name, mm in case.items() if "_mm" in name]) for cases in scores]
        cells = [with_spread(pooled.get(name, []), 2 if "iou" in name else 1) for name in COLUMNS]
        print(f"| {method} | {len(folds)} |", " | ".join(cells), "|", ", ".join(f"{mm:.2f}" for mm in lines), "|")
    print("\nLoss in the first and the last tenth of each stage:")
    for run in (run for folds in runs.values() for run in folds):
        stages = json.loads((run.output_dir / TRAINING_FILE).read_bytes())["stages"]
        losses = [f"{name} {s['loss_by_tenths'][0]:.2f} to {s['loss_by_tenths'][-1]:.2f}" for name, s in stages.items()]
        print(f"{run.output_dir.name} ({stages['loss']['device']}, {stages['loss']['precision']}):", "; ".join(losses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    data = parser.add_mutually_exclusive_group()
    data.add_argument("--pictures", type=Path, help="the folder that holds images/ and masses/")
    data.add_argument("--volumes", type=Path, help="labelled volumes: each fold leaves one patient out")
    parser.add_argument("--runs", type=Path, required=True, help="where the runs are kept; with no data, only print")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--folds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--width", type=float, default=0.25)
    parser.add_argument("--steps", type=int, default=500, help="of 8 slices; an edge detector gets half as many")
    parser.add_argument("--resnet-weights", default="timm/resnet18.a1_in1k", help="for the default network")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, each on one core")
    options, rest = parser.parse_known_args()
    overrides = {name: DefaultParseValue(value) for name, value in (flag[2:].split("=", 1) for flag in rest)}
    runs = {method: [planned(options, overrides, method, fold) for fold in options.folds] for method in options.methods}
    waiting = [run for fold in zip(*runs.values(), strict=True) for run in fold if not is_done(run)]
    if waiting and (options.pictures or options.volumes):
        with redirect_stdout(sys.stderr):
            waiting[0].workflow().parser.get_parsed_content("corpus").check()  # Fills the cache once for all.
        threads = 1 if options.jobs > 1 else torch.get_num_threads()
        with ProcessPoolExecutor(
            options.jobs, multiprocessing.get_context("spawn"), torch.set_num_threads, (threads,)
        ) as pool:
            list(pool.map(finish, waiting))
    done = {method: list(filter(is_done, folds)) for method, folds in runs.items()}
    print_table({method: folds for method, folds in done.items() if folds})


if __name__ == "__main__":
    main()
