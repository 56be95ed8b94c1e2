"""The layer paper's table: each method and the default network, trained for the same steps on the same real images.

Runs that RUNS already holds are kept, so the command can be stopped and given again. Options that are not listed here,
written as --name=value, go to the training config.
"""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from fire.parser import DefaultParseValue

from shadowlayer.bundle import LAYERS, shipped_bundle
from shadowlayer.core.labels import Layer
from shadowlayer_monai.metrics.score_files import SCORES_FILE
from shadowlayer_monai.workflows.crossvalidation import Run
from shadowlayer_monai.workflows.runs import TRAINING_FILES
from tables import write_table
from traced import BOUNDARY_SCORES, RECIPE, Scores, values_of

METHODS = [*yaml.safe_load((shipped_bundle() / "configs/layers_paper.yaml").read_text())["methods"], "default"]
IOU_SCORES = [f"picture_iou_{layer.key}" for layer in Layer]


def add_data_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--breast", type=Path, required=True, help="BrEaST: the folder that holds images/ and masses/")
    parser.add_argument("--busi", type=Path, required=True, help="BUSI, likewise")
    parser.add_argument("--runs", type=Path, required=True, help="where the runs are kept")
    parser.add_argument("--held-out", type=int, nargs="+", default=[1], help="the folds to score and not train on")


def planned(options: argparse.Namespace, method: str, seed: int = 0, **overrides: Any) -> Run:
    shared = {
        "pictures_dir": [str(options.breast), str(options.busi)],
        "tracings_dir": [str(RECIPE), str(RECIPE / "busi")],
        "held_out_folds": options.held_out,
        "cache_dir": str(options.runs.absolute() / "cache"),
        "epochs": 1,
        "steps_per_epoch": options.steps,
        "batch_size": 8,
        "export": False,
        "seed": seed,
    }
    own: dict[str, Any]
    if method == "default":
        # The shipped network and optimiser, on the same images as the others and so without phantoms.
        overlay = "layers_shipped.yaml"
        own = {"simulated_phantoms": 0, "shares": {"pictures": 0.35}}
    else:
        overlay = "layers_paper.yaml"
        own = {"method": method, "width": options.width, "edge_steps_per_epoch": options.steps // 2}
    return Run(options.runs / f"{method}-seed-{seed}", [overlay], {**shared, **own, **overrides})


def scores_of(run: Run) -> dict[str, Scores]:
    """Each held-out image's scores. The run is made first, unless it is finished."""
    if not (run.output_dir / TRAINING_FILES[LAYERS]).exists():
        start = time.process_time()
        with redirect_stdout(sys.stderr):
            run()
        print(f"{run.output_dir.name} took {time.process_time() - start:.0f} CPU seconds.", file=sys.stderr)
    return json.loads((run.output_dir / SCORES_FILE).read_bytes())["cases"]


def mean_error_mm(cases: dict[str, Scores]) -> np.ndarray:
    """For each image that has a confident line, in the order of their names: the mean error of those lines."""
    lines = ([cases[name][key] for key in BOUNDARY_SCORES if key in cases[name]] for name in sorted(cases))
    return np.array([np.mean(errors) for errors in lines if errors])


def with_standard_error(values: Sequence[float] | np.ndarray, sign: str = "") -> str:
    return f"{np.mean(values):{sign}.2f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add_data_options(parser)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, help="compared with the first")
    parser.add_argument("--repeat", nargs="*", choices=METHODS, default=METHODS[:1], help="trained with a second seed")
    parser.add_argument("--width", type=float, default=0.125, help="the share of the paper's channels")
    parser.add_argument("--steps", type=int, default=1000, help="an edge detector gets half as many")
    options, rest = parser.parse_known_args()
    overrides = {name: DefaultParseValue(value) for name, value in (flag[2:].split("=", 1) for flag in rest)}

    scores = {}
    for method in options.methods:
        scores[f"`{method}`"] = scores_of(planned(options, method, **overrides))
        if method in options.repeat:
            scores[f"`{method}`, second seed"] = scores_of(planned(options, method, 1, **overrides))

    reference_mm = mean_error_mm(next(iter(scores.values())))
    distances = []
    overlaps = []
    for name, cases in scores.items():
        errors = [with_standard_error(values_of(key, cases.values())) for key in BOUNDARY_SCORES]
        difference_mm = mean_error_mm(cases) - reference_mm
        distances.append([name, *errors, with_standard_error(difference_mm, "+") if difference_mm.any() else None])
        overlaps.append([name, *(with_standard_error(values_of(key, cases.values())) for key in IOU_SCORES)])
    boundaries = [f"Boundary {number} (mm)" for number in (1, 2, 3)]
    write_table("peers", "curve distance", ["Method", *boundaries, "Difference from the first row (mm)"], distances)
    layers = [layer.key.replace("_", " ").capitalize() for layer in Layer]
    write_table("peers", "intersection over union", ["Method", *layers], overlaps)


if __name__ == "__main__":
    main()
