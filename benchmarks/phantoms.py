"""Accuracy on phantoms that were neither trained nor tuned on, with both views and with each alone."""

import argparse

from shadowlayer.layers.grid import prepare
from shadowlayer.layers.network import LayerNetwork
from shadowlayer.layers.parser import assemble
from shadowlayer.layers.views import read_views
from shadowlayer.phantom import make_phantom
from shadowlayer_monai.scoring import mean_scores, score_volume

# Training saw none of these grids.
SHAPES = [(174, 341, 432), (120, 400, 300), (200, 256, 346)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--count", type=int, default=24)
    options = parser.parse_args()
    network = LayerNetwork(options.bundle)
    scores: dict[str, list[dict[str, float]]] = {"Both views": [], "Axial": [], "Sagittal": []}
    for seed in range(options.first_seed, options.first_seed + options.count):
        phantom = make_phantom(seed, shape=SHAPES[seed % len(SHAPES)])
        scan = prepare(phantom.scan)
        views = read_views(scan.image, network, threads=2)
        for cases, chosen in zip(scores.values(), (views, views[:1], views[1:]), strict=True):
            cases.append(score_volume(assemble(scan, chosen, network.identity), phantom.labels, phantom.fibroglandular))

    means = [mean_scores(cases) for cases in scores.values()]
    print("| Mean |", " | ".join(scores), "|\n|---|---|---|---|")
    for name in means[0]:
        print(f"| {name} |", " | ".join(f"{mean[name]:.3f}" for mean in means), "|")
    fused = scores["Both views"]
    wins = sum(
        both["mean_iou"] > max(a["mean_iou"], s["mean_iou"]) for both, a, s in zip(*scores.values(), strict=True)
    )
    density_errors = [case["density_error_points"] for case in fused]
    print(f"Two views beat both single views in {wins} of {len(fused)} phantoms.")
    print(f"Lowest mean IoU: {min(case['mean_iou'] for case in fused):.3f}.")
    print(
        f"Density is within 3 points in {sum(error <= 3 for error in density_errors)}; worst {max(density_errors):.1f}."
    )


if __name__ == "__main__":
    main()
