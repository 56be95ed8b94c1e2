"""Error on the real whole-breast sweep: each traced slice alone, and all of them as one volume.

The sweep is of one woman. Give only bundles that were not trained on it, such as the fold bundles of `pictures.py`.
"""

import argparse
from pathlib import Path

import numpy as np

import shadowlayer
from shadowlayer_monai.data.tracings import Tracing, list_tracings
from shadowlayer_monai.metrics.scoring import score_picture
from traced import BOUNDARY_SCORES, RECIPE, values_of

STEP_MM = 0.85


def as_volume(tracings: list[Tracing]) -> tuple[shadowlayer.Scan, np.ndarray]:
    """The sweep with each gap filled from the nearest slice, and the frame of each slice in it."""
    frames = np.array([int(tracing.picture.stem.split("_")[1]) for tracing in tracings])
    nearest = np.abs(np.arange(frames.max() + 1)[:, None] - frames).argmin(axis=1)
    slices = np.concatenate([tracing.read().voxels for tracing in tracings])
    return shadowlayer.Scan.from_array(slices[nearest], (STEP_MM, *tracings[0].spacing_mm[::-1])), frames


def volume_figures(tracings: list[Tracing], networks: shadowlayer.Networks) -> dict[str, float]:
    scan, frames = as_volume(tracings)
    result = shadowlayer.parse(scan, bundle=networks)
    labels = result.labels()[frames]
    _, rows, lines = labels.shape
    errors_mm: list[list[float]] = [[], [], []]
    for tracing, frame in zip(tracings, labels, strict=True):
        traced = tracing.depths(lines).clip(0, 1) * rows
        for index in tracing.confident_lines:
            beneath = frame > index + 1
            found = np.where(beneath.any(axis=0), beneath.argmax(axis=0), rows)
            errors_mm[index].append(np.nanmean(np.abs(found - traced[index])) * tracing.pixel_mm)
    densities = 100 * result.fibroglandular_mask()[frames].sum(axis=(1, 2)) / np.isin(labels, (1, 2)).sum(axis=(1, 2))
    return {
        **{f"Volume: boundary {index + 1}, mm": float(np.mean(own)) for index, own in enumerate(errors_mm)},
        "Volume: mean density of the traced slices, %": densities.mean(),
    }


def slice_figures(tracings: list[Tracing], networks: shadowlayer.Networks) -> dict[str, float]:
    results = [shadowlayer.parse(tracing.read(), bundle=networks) for tracing in tracings]
    cases = list(map(score_picture, results, tracings))
    true = np.array([scores["picture_true_density_percent"] for scores in cases])
    found = np.array([result.measurements.density_percent for result in results], float)
    low, high = np.array([result.measurements.density_interval_percent or (np.nan,) * 2 for result in results]).T
    boundaries = {f"Slices: boundary {name[17]}, mm": np.mean(values_of(name, cases)) for name in BOUNDARY_SCORES}
    return {
        **boundaries,
        "Slices: withheld": np.isnan(found).sum(),
        "Slices: mean labelled density, %": true.mean(),
        "Slices: density error, points": np.nanmean(np.abs(found - true)),
        "Slices without gland: mean density, %": np.nanmean(found[true == 0]),
        "Slices without gland: highest density, %": np.nanmax(found[true == 0]),
        "Slices: interval holds the labelled density, %": 100 * np.mean((low <= true) & (true <= high)),
        "Slices: mean width of the interval, points": np.nanmean(high - low),
        "Slices: flagged as uncertain, %": 100
        * np.mean([any(code.startswith("uncertain") for code in each.measurements.flags) for each in results]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweep", type=Path, required=True, help="the folder that holds images/")
    parser.add_argument("bundles", type=Path, nargs="+")
    options = parser.parse_args()
    tracings = list_tracings(options.sweep, RECIPE / "whole-breast")
    networks = map(shadowlayer.Networks, options.bundles)
    figures = [slice_figures(tracings, each) | volume_figures(tracings, each) for each in networks]
    print("| Over the bundles | Mean | Lowest | Highest |\n|---|---|---|---|")
    for name in figures[0]:
        values = values_of(name, figures)
        print(f"| {name} | {np.mean(values):.2f} | {min(values):.2f} | {max(values):.2f} |")


if __name__ == "__main__":
    main()
