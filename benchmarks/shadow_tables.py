"""Tables 1 and 2 of Yasutomi et al. on fetal frames: four methods, five numbers of labels, one training budget.

Fold 0 is scored. Fold 1 chooses the loss weights, the epoch and every threshold. Folds 2 to 4 are trained on.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shadowlayer.networks import Networks
from shadowlayer.resampling import resize_plane
from shadowlayer.shadows import classical
from shadowlayer.shadows.frames import SCORE, TRANSMISSION, Method, unit_frames
from shadowlayer_monai.data.shadow_cases import has_label, list_images, read_image
from shadowlayer_monai.metrics.shadows import best_threshold, dice, dice_by_threshold, intensity_correlation
from shadowlayer_monai.workflows.shadow_search import PAPER_GRID, search, train
from tables import write_table

COUNTS = (0, 42, 90, 177, 259)
# An eighth of the paper's samples, so ten times its learning rate.
BUDGET = {"epochs": 10, "steps_per_epoch": 300, "batch_size": 16, "learning_rate": 0.001}
UNLABELLED_GRID = {"shadow_weight": (10,), "whiteness_weight": (0.01, 0.1), "v_min": (0.1,)}
LABELLED_GRID = {"shadow_weight": (1, 10), "v_min": (0.1,)}
Outlined = list[tuple[np.ndarray, np.ndarray]]


def score(method: Method, outlined: Outlined) -> tuple[str, str]:
    """Mean and standard deviation of Dice at the frame's size, and of Eq. 15 at 128 x 128."""
    dices, correlations = [], []
    for frame, mask in outlined:
        maps = method(frame[None, None])[0]
        dices.append(dice(resize_plane(maps[SCORE], mask.shape) > 0.5, mask))
        correlations.append(intensity_correlation(frame, resize_plane(mask, frame.shape) > 0.5, maps[TRANSMISSION]))
    return f"{np.mean(dices):.2f} ± {np.std(dices):.2f}", f"{np.mean(correlations):.2f} ± {np.std(correlations):.2f}"


def random_walk_threshold(outlined: Outlined) -> float:
    walks = [1 - classical.random_walk(frame[None, None])[0, TRANSMISSION] for frame, _ in outlined]
    return best_threshold(
        [
            dice_by_threshold(resize_plane(walk, mask.shape), mask)
            for walk, (_, mask) in zip(walks, outlined, strict=True)
        ]
    )[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=Path, required=True, help="the folder with images/, labels.json and cases.csv")
    parser.add_argument("--runs", type=Path, required=True, help="where the trained bundles are kept")
    parser.add_argument("--full", action="store_true", help="use the paper's schedule and grid, which need a GPU")
    options = parser.parse_args()
    labelled = [case for case in list_images(options.frames) if has_label(case)]
    test, validation = (
        [
            (unit_frames(scan.voxels)[0][0], mask)
            for scan, mask in (read_image(case) for case in labelled if case.fold == fold)
            if mask is not None and mask.any()
        ]
        for fold in (0, 1)
    )
    full_labelled_grid = {name: values for name, values in PAPER_GRID.items() if name != "whiteness_weight"}
    grids = (PAPER_GRID, full_labelled_grid) if options.full else (UNLABELLED_GRID, LABELLED_GRID)
    shared: dict[str, Any] = {
        "dataset_dir": str(options.frames),
        "held_out_folds": [0],
        **({} if options.full else BUDGET),
    }
    unlabelled = search(options.runs / "paper-0", grids[0], most_labels=0, **shared)
    some_labels = search(options.runs / "paper-90", grids[1], most_labels=90, **shared)
    paper = {0: unlabelled["bundle"], 90: some_labels["bundle"]}
    for count in COUNTS:
        if count not in paper:
            paper[count] = train(options.runs / f"paper-{count}", most_labels=count, **some_labels["options"], **shared)
    unet = {
        count: train(options.runs / f"unet-{count}", ["shadows_unet.yaml"], most_labels=count, **shared)
        for count in COUNTS[1:]
    }
    threshold = random_walk_threshold(validation)
    rows = {
        "Geometric": {0: score(classical.geometric, test)},
        "Random walk": {0: score(partial(classical.random_walk, threshold=threshold), test)},
        "U-Net": {count: score(Networks(bundle).shadows, test) for count, bundle in unet.items()},
        "The paper's method": {count: score(Networks(bundle).shadows, test) for count, bundle in paper.items()},
    }
    print(f"{len(test)} test frames. Random walk threshold {threshold}. Chosen: {unlabelled}, {some_labels}")
    header = ["Method", *(f"{count} labels" for count in COUNTS)]
    for index, title in enumerate(("paper Dice", "paper correlation")):
        cells = [[name, *(row[n][index] if n in row else None for n in COUNTS)] for name, row in rows.items()]
        write_table("shadows", title, header, cells)


if __name__ == "__main__":
    main()
