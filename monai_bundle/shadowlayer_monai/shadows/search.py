"""Choosing the loss weights on validation data: `python -m shadowlayer_monai.shadows.search --help`."""

import hashlib
import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import fire
from monai.bundle import ConfigWorkflow

from shadowlayer.bundle import SHADOWS, shipped_bundle
from shadowlayer.errors import OptionError
from shadowlayer.io.staging import staged
from shadowlayer_monai.data.shadow_frames import list_pictures
from shadowlayer_monai.engines.trainer import CHECKPOINTS
from shadowlayer_monai.exits import errors_as_exit

TRIAL_FILE = "trial.json"
PAPER_GRID = {
    "shadow_weight": (0.01, 0.1, 1, 10, 100, 1000),
    "whiteness_weight": (0.001, 0.01, 0.1, 1, 10),
    "v_min": (0.1, 0.5),
}


@errors_as_exit()
def train(output_dir: Path, overlays: Sequence[str] = (), **options: Any) -> Path:
    """Run `train_shadows.yaml` with the named configs laid over it, unless `output_dir` already holds that result."""
    _claim(output_dir, {**options, "overlays": overlays, "dataset_dir": _digest_of(options.get("dataset_dir"))})
    if not (output_dir / SHADOWS.onnx_file).exists():
        configs = [str(shipped_bundle() / "configs" / name) for name in ("train_shadows.yaml", *overlays)]
        workflow = ConfigWorkflow(configs, output_dir=str(output_dir), **options)
        workflow.initialize()
        workflow.run()
    return output_dir


def _claim(output_dir: Path, trial: Mapping[str, Any]) -> None:
    """Note what is trained in a folder, and refuse one that holds a run of anything else."""
    file, wanted = output_dir / TRIAL_FILE, json.loads(json.dumps(trial, default=str))
    if (output_dir / CHECKPOINTS).exists() or (output_dir / SHADOWS.onnx_file).exists():
        if not file.exists():
            print(f"note: {output_dir} does not say how it was trained. Delete it if that was with other options.")
            return
        noted = json.loads(file.read_bytes())["options"]
        if changed := sorted(name for name in noted | wanted if noted.get(name) != wanted.get(name)):
            raise OptionError(f"the run in {output_dir} had other {', '.join(changed)}; choose another output folder")
        return
    with staged(output_dir) as stage:
        (stage / TRIAL_FILE).write_text(json.dumps({"format_version": 1, "options": wanted}, indent=1) + "\n")


def _digest_of(dataset_dir: str | None) -> str:
    """Of the pictures, their labels and their folds, wherever they are kept."""
    digest = hashlib.sha256()
    for picture in list_pictures(dataset_dir):
        for part in (picture.file, picture.label, picture.fold):
            digest.update(part.read_bytes() if isinstance(part, Path) else repr(part).encode())
    return digest.hexdigest()[:16]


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
