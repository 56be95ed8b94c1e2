"""Density and uncertainty on real pictures, each parsed by the fold models that never saw it.

Run `pictures.py` first, for those models.
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.stats import mannwhitneyu

import shadowlayer
from pictures import add_fold_options, fold_networks
from shadowlayer.bundle import shipped_bundle
from shadowlayer.cohort.user_tables import read_rows
from shadowlayer_monai.data.tracings import Tracing, list_tracings

GRADES = (
    "homogeneous: fat",
    "heterogeneous: predominantly fat",
    "heterogeneous: predominantly fibroglandular",
    "homogeneous: fibroglandular",
)
SETTINGS = {"gain 0.7": (0.7, 1), "gain 1.3": (1.3, 1), "gamma 0.7": (1, 0.7), "gamma 1.3": (1, 1.3)}


def adjusted(scan: shadowlayer.Scan, gain: float, gamma: float) -> shadowlayer.Scan:
    """The picture stays 8-bit, so more gain burns out its highlights."""
    return replace(scan, voxels=np.rint(255 * (gain * (scan.voxels / 255) ** gamma).clip(0, 1)).astype(np.uint8))


def column_errors(tracing: Tracing, result: shadowlayer.Result) -> list[tuple[int, float, float]]:
    """For each traced working column of each confident line: the boundary, its uncertainty and its error."""
    surfaces, geometry, depth_mm = result.surfaces, result.scan.geometry, result.scan.extent_mm[1]
    (width, height), (lateral, depth, _), count = geometry.grid.size, geometry.window, surfaces.contact.shape[1]
    centres = (lateral.start + (np.arange(count) + 0.5) * (lateral.stop - lateral.start) / count).astype(int)
    traced_mm = ((tracing.depths(width)[:, centres] * height - depth.start) * tracing.pixel_mm).clip(0, depth_mm)
    found_mm = np.where(surfaces.contact, surfaces.depth_mm, depth_mm)[:, 0]
    return [
        (k, surfaces.uncertainty_mm[k, 0, column], abs(found_mm[k, column] - traced_mm[k, column]))
        for k in tracing.confident_lines
        for column in np.flatnonzero(np.isfinite(traced_mm[k]))
    ]


def share_in_most_uncertain_fifth(columns: np.ndarray) -> float:
    errors = columns[np.argsort(-columns[:, 1]), 2]
    return float(errors[: len(errors) // 5].sum() / errors.sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_fold_options(parser)
    options = parser.parse_args()
    table = read_rows(options.pictures / "cases.csv", ("name", "tissue_composition"))
    grade_of = {row["name"]: row["tissue_composition"] for _, row in table}
    networks = {fold: fold_networks(options, fold) for fold in options.folds}
    grades, densities, columns = [], [], []
    for tracing in list_tracings(options.pictures, shipped_bundle() / "recipe"):
        if tracing.fold in networks:
            scan, bundle = tracing.read(), networks[tracing.fold]
            grades.append(grade_of[tracing.picture.stem])
            scans = [scan, *(adjusted(scan, *setting) for setting in SETTINGS.values())]
            results = [shadowlayer.parse(each, bundle=bundle) for each in scans]
            densities.append([result.measurements.density_percent for result in results])
            columns += column_errors(tracing, results[0])
    plain, *changed = np.array(densities, float).T  # A withheld density becomes NaN.
    by_grade = [plain[(np.array(grades) == grade) & np.isfinite(plain)] for grade in GRADES]
    fatty, dense = np.concatenate(by_grade[:2]), np.concatenate(by_grade[2:])
    print(f"Density is given for {np.isfinite(plain).sum()} of {len(plain)} pictures.")
    print(f"AUC, {len(dense)} against {len(fatty)}: {mannwhitneyu(dense, fatty)[0] / len(dense) / len(fatty):.3f}")
    print("Mean density by grade:", ", ".join(f"{group.mean():.1f} ({len(group)})" for group in by_grade))
    for name, values in zip(SETTINGS, changed, strict=True):
        moves = np.abs(values - plain)[np.isfinite(values - plain)]
        print(f"{name}: moves by {moves.mean():.2f} on average, {moves.max():.1f} at most; ", end="")
        print(f"{np.mean(moves <= 2):.0%} within 2 points")
    every = np.array(columns)
    shares = [share_in_most_uncertain_fifth(part) for part in (every, *(every[every[:, 0] == k] for k in range(3)))]
    print("Share of the error in the most uncertain fifth (all lines, then each):", np.round(shares, 3))


if __name__ == "__main__":
    main()
