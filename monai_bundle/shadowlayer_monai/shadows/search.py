"""Choosing the loss weights on validation data: `python -m shadowlayer_monai.shadows.search --help`."""

import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import fire
from monai.bundle import ConfigWorkflow

from shadowlayer.bundle import SHADOWS, shipped_bundle

PAPER_GRID = {
    "shadow_weight": (0.01, 0.1, 1, 10, 100, 1000),
    "whiteness_weight": (0.001, 0.01, 0.1, 1, 10),
    "v_min": (0.1, 0.5),
}


def train(output_dir: Path, overlays: Sequence[str] = (), **options: Any) -> Path:
    """Run `train_shadows.yaml` with the named configs laid over it, unless `output_dir` already holds the result."""
    if not (output_dir / SHADOWS.onnx_file).exists():
        configs = [str(shipped_bundle() / "configs" / name) for name in ("train_shadows.yaml", *overlays)]
        workflow = ConfigWorkflow(configs, output_dir=str(output_dir), **options)
        workflow.initialize()
        workflow.run()
    return output_dir


def search(output_dir: str | Path, grid: Mapping[str, Sequence[float]] = PAPER_GRID, **options: Any) -> dict[str, Any]:
    """Train a bundle under `output_dir` for each point of `grid`, and name the one with the best validation Dice.

    Other options go to `train_shadows.yaml`. With labels the whiteness weight has no effect: leave it out of the grid.
    """
    trials = []
    for values in itertools.product(*grid.values()):
        point: dict[str, Any] = dict(zip(grid, values, strict=True))
        bundle = train(
            Path(output_dir, "-".join(f"{name}={value}" for name, value in point.items())), **options, **point
        )
        best = json.loads((bundle / "scores.json").read_bytes())["best"]
        trials.append({"bundle": str(bundle), "options": point, **best})
    return max(trials, key=lambda trial: trial["dice"])


if __name__ == "__main__":
    fire.Fire(search)
