"""Accuracy on phantoms that were neither trained nor tuned on: in both views, in each alone, and on single slices."""

import argparse
from collections import defaultdict

import numpy as np

import shadowlayer
from shadowlayer.inference.grid import prepare
from shadowlayer.inference.views import read_views
from shadowlayer.layers.measurements import density_of_label_maps
from shadowlayer.layers.parser import assemble
from shadowlayer.networks import Networks
from shadowlayer.phantom import Phantom, make_phantom
from shadowlayer.phantom.presets import PRESET_NAMES
from shadowlayer_monai.metrics.scoring import mean_scores, score_volume

# Training saw none of these grids.
SHAPES = [(174, 341, 432), (120, 400, 300), (200, 256, 346)]
SLICES = (0.2, 0.4, 0.6, 0.8)


def scores_of(result: shadowlayer.Result, phantom: Phantom, frames: slice = slice(None)) -> dict[str, float]:
    labels, gland = phantom.labels[frames], phantom.fibroglandular[frames]
    scores = score_volume(result, labels, gland)
    touching, found = labels.max(axis=1) > 0, result.labels().max(axis=1) > 0
    for name, right in (("contact_found", found[touching]), ("no_contact_found", ~found[~touching])):
        if right.size:
            scores[name] = right.mean()
    if interval := result.measurements.density_interval_percent:
        scores["interval_holds"] = interval[0] <= density_of_label_maps(labels, gland) <= interval[1]
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--look", choices=PRESET_NAMES, default="plain")
    parser.add_argument("--shadowing-masses", type=int, default=0, help="add this many to each phantom")
    options = parser.parse_args()
    networks = Networks(options.bundle)
    scores: dict[str, list[dict[str, float]]] = defaultdict(list)
    for seed in range(options.first_seed, options.first_seed + options.count):
        shape = SHAPES[seed % len(SHAPES)]
        phantom = make_phantom(seed, shape=shape, look=options.look, shadowing_masses=options.shadowing_masses)
        scan = prepare(phantom.scan)
        views = read_views(scan.image, networks.layers, threads=2)
        variants = {"Both views": views, "Axial": views[:1], "Sagittal": views[1:]}
        for title, chosen in variants.items():
            scores[title].append(scores_of(assemble(scan, chosen, networks.layers.identity), phantom))
        for index in (int(share * shape[0]) for share in SLICES):
            frame = slice(index, index + 1)
            picture = shadowlayer.Scan.from_array(phantom.scan.voxels[frame], phantom.scan.spacing_mm or (1, 1, 1))
            scores["One slice alone"].append(scores_of(shadowlayer.parse(picture, bundle=networks), phantom, frame))

    means = [mean_scores(cases) for cases in scores.values()]
    print("| Mean |", " | ".join(scores), "|\n" + "|---" * (len(scores) + 1) + "|")
    for name in means[0]:
        print(f"| {name} |", " | ".join(f"{mean[name]:.3f}" if name in mean else "" for mean in means), "|")
    both, axial, sagittal = ([case["mean_iou"] for case in scores[title]] for title in variants)
    wins = np.sum(both > np.maximum(axial, sagittal))
    errors = np.array([case["density_error_points"] for case in scores["Both views"]])
    print(f"Two views beat both single views in {wins} of {len(both)} phantoms. Lowest mean IoU: {min(both):.3f}.")
    print(f"Density is within 3 points in {np.sum(errors <= 3)}; worst {errors.max():.1f}.")


if __name__ == "__main__":
    main()
