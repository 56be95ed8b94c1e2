"""The default network against nnU-Net 2D, trained on the same real images for the same CPU time.

The default network is trained first, for --steps, and nnU-Net then gets the time that those steps took. Neither sees a
phantom. nnU-Net runs in an environment of its own. It gets the images in square pixels of 0.3125 mm, and ignores the
pixels whose layer the tracing leaves open.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
from ignite.engine import Events
from PIL import Image

from layer_paper import add_data_options, mean_error_mm, planned, scores_of, with_standard_error
from shadowlayer.inference.grid import ROW_MM
from shadowlayer.resampling import resize_plane
from shadowlayer_monai.data.corpus import list_traced_sets
from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.workflows.crossvalidation import Run
from tables import write_table
from traced import BOUNDARY_SCORES, Scores, values_of

IGNORED = 4


def image_and_classes(tracing: Tracing) -> tuple[np.ndarray, np.ndarray]:
    """Classes are 0 to 3, from the fat down."""
    pixels = tracing.read().voxels[0]
    rows, columns = np.rint(np.multiply(pixels.shape, tracing.pixel_mm / ROW_MM)).astype(int)
    depths = tracing.depths(columns)[:, None] * rows
    row = np.arange(rows)[:, None] + 0.5
    numbers = np.arange(3)[:, None, None]
    least = np.where(row >= depths, numbers + 1, 0).max(axis=0)
    most = np.where(row < depths, numbers, 3).min(axis=0)
    return resize_plane(pixels, (rows, columns)), np.where(least == most, least, IGNORED).astype(np.uint8)


def score_classes(tracing: Tracing, classes: np.ndarray) -> Scores:
    """A boundary's depth is the count of pixels of the classes above it, which forgives stray ones."""
    traced = tracing.depths(classes.shape[1]).clip(0, 1) * len(classes)
    return {
        BOUNDARY_SCORES[k]: ROW_MM * float(np.nanmean(np.abs((classes <= k).sum(axis=0) - traced[k])))
        for k in tracing.confident_lines
    }


def training_seconds(run: Run) -> float:
    """Make a run, unless it is finished, and give the CPU time of its steps alone."""
    file = run.output_dir / "seconds.json"
    if not file.exists():
        workflow = run.workflow()
        clock: list[float] = []
        trainer = workflow.parser.get_parsed_content("train::trainer")
        trainer.add_event_handler(
            Events.EPOCH_STARTED | Events.ITERATION_COMPLETED, lambda: clock.append(time.process_time())
        )
        workflow.run()
        file.write_text(json.dumps(clock[-1] - clock[0]))
    return json.loads(file.read_bytes())


def run_nnunet(training: list[Tracing], scored: list[Tracing], seconds: float, python: str, work: Path) -> None:
    dataset = work / "raw/Dataset001_Layers"
    for folder, tracings in (("Tr", training), ("Ts", scored)):
        for tracing in tracings:
            name = tracing.picture.stem
            files = (dataset / f"images{folder}/{name}_0000.png", dataset / f"labels{folder}/{name}.png")
            for file, plane in zip(files, image_and_classes(tracing), strict=True):
                file.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(plane).save(file)
    labels = {"background": 0, "parenchyma": 1, "muscle": 2, "wall": 3, "ignore": IGNORED}
    description = {"channel_names": {"0": "US"}, "labels": labels, "numTraining": len(training), "file_ending": ".png"}
    (dataset / "dataset.json").write_text(json.dumps(description))
    folders = {f"nnUNet_{name}": str(work / name) for name in ("raw", "preprocessed", "results")}
    command = [python, str(Path(__file__).with_name("rivals_nnunet.py")), str(seconds), str(work / "predicted")]
    subprocess.run(command, env={**os.environ, **folders}, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_options(parser)
    parser.add_argument("--nnunet-python", required=True, help="the interpreter of nnU-Net's environment")
    parser.add_argument("--steps", type=int, default=2800, help="of 8 slices, for the default network")
    options = parser.parse_args()

    run = planned(options, "default")
    seconds = training_seconds(run)
    tracings = list_traced_sets(run.options["pictures_dir"], run.options["tracings_dir"])
    training = [tracing for tracing in tracings if tracing.fold not in options.held_out]
    scored = [tracing for tracing in tracings if tracing.fold in options.held_out]
    predicted = options.runs / "nnunet/predicted"
    if not all((predicted / tracing.picture.name).exists() for tracing in scored):
        run_nnunet(training, scored, seconds, options.nnunet_python, predicted.parent)
    ours = scores_of(run)
    theirs = {t.picture.stem: score_classes(t, np.asarray(Image.open(predicted / t.picture.name))) for t in scored}

    rows = [
        [f"Boundary {number}", *(with_standard_error(values_of(key, cases.values())) for cases in (ours, theirs))]
        for number, key in enumerate(BOUNDARY_SCORES, start=1)
    ]
    for fold in options.held_out:
        names = [tracing.picture.stem for tracing in scored if tracing.fold == fold]
        errors_mm = [mean_error_mm({name: cases[name] for name in names}) for cases in (ours, theirs)]
        rows.append([f"All boundaries in fold {fold}", *map(with_standard_error, errors_mm)])
    rows.append(["The median image", *(f"{np.median(mean_error_mm(cases)):.2f}" for cases in (ours, theirs))])
    header = [f"Error after {seconds / 60:.1f} CPU minutes each", "Default network (mm)", "nnU-Net 2D (mm)"]
    write_table("peers", "nnU-Net", header, rows)


if __name__ == "__main__":
    main()
