"""Accuracy on phantoms that were neither trained nor tuned on, with both views, each alone, and without shadows."""

import argparse

from shadowlayer.layers.grid import prepare
from shadowlayer.layers.parser import assemble
from shadowlayer.layers.shadowing import estimate_transmission
from shadowlayer.layers.views import read_views
from shadowlayer.networks import Networks
from shadowlayer.phantom import make_phantom
from shadowlayer_monai.scoring import mean_scores, score_volume

# Training saw none of these grids.
SHAPES = [(174, 341, 432), (120, 400, 300), (200, 256, 346)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--count", type=int, default=24)
    parser.add_argument("--shadowing-masses", type=int, default=0, help="add this many to each phantom")
    options = parser.parse_args()
    networks = Networks(options.bundle)
    scores: dict[str, list[dict[str, float]]] = {
        title: [] for title in ("Both views", "Axial", "Sagittal", "Shadows ignored")
    }
    for seed in range(options.first_seed, options.first_seed + options.count):
        phantom = make_phantom(seed, shape=SHAPES[seed % len(SHAPES)], shadowing_masses=options.shadowing_masses)
        scan = prepare(phantom.scan)
        views = read_views(scan.image, networks.layers, threads=2)
        shadows = estimate_transmission(scan.image, networks.shadows, threads=2)
        variants = [(views, shadows), (views[:1], shadows), (views[1:], shadows), (views, None)]
        for cases, (chosen, transmission) in zip(scores.values(), variants, strict=True):
            result = assemble(scan, chosen, networks.layers.identity, transmission)
            score = score_volume(result, phantom.labels, phantom.fibroglandular)
            cases.append({**score, "shadowed_percent": result.measurements.shadowed_percent})

    means = [mean_scores(cases) for cases in scores.values()]
    print("| Mean |", " | ".join(scores), "|\n|---|---|---|---|---|")
    for name in means[0]:
        print(f"| {name} |", " | ".join(f"{mean[name]:.3f}" for mean in means), "|")
    fused = scores["Both views"]
    wins = sum(
        both["mean_iou"] > max(a["mean_iou"], s["mean_iou"]) for both, a, s, _ in zip(*scores.values(), strict=True)
    )
    density_errors = [case["density_error_points"] for case in fused]
    print(f"Two views beat both single views in {wins} of {len(fused)} phantoms.")
    print(f"Lowest mean IoU: {min(case['mean_iou'] for case in fused):.3f}.")
    print(
        f"Density is within 3 points in {sum(error <= 3 for error in density_errors)}; worst {max(density_errors):.1f}."
    )


if __name__ == "__main__":
    main()
