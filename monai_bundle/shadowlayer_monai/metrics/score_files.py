"""Scores as a file, as a table and as a Bland-Altman plot."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from shadowlayer.training_api import staged
from shadowlayer_monai.metrics.scoring import columns_of, mean_scores

SCORES_FILE = "scores.json"
PLOT_FILE = "bland-altman.png"
Cases = dict[str, dict[str, float]]
"""Each case's scores, by the case's name and the score's."""


def write_scores(file: Path, cases: Cases, before: Cases, **more: Any) -> None:
    """Write `scores.json`, whole or not at all.

    Args:
        file: Its path.
        cases: The scores.
        before: The starting model's, or none.
        **more: Further entries of the file.
    """
    content = {"format_version": 1, **more, **_summary(cases), **({"before": _summary(before)} if before else {})}
    with staged(file.parent) as stage:
        (stage / file.name).write_text(json.dumps(content, indent=1) + "\n")


def _summary(cases: Cases) -> dict[str, Any]:
    columns = columns_of(cases.values())
    deviations = {name: round(float(np.std(values, ddof=1)), 4) for name, values in columns.items() if len(values) > 1}
    return {
        "mean": mean_scores(cases.values()),
        "sd": deviations,
        "density_agreement": agreement(cases),
        "cases": cases,
    }


def _densities(cases: Cases) -> np.ndarray:
    """(2, cases): the density that was found, and the true one."""
    pairs = [
        (scores[f"{prefix}density_percent"], scores[f"{prefix}true_density_percent"])
        for scores in cases.values()
        for prefix in ("", "picture_")
        if f"{prefix}density_percent" in scores
    ]
    return np.reshape(pairs, (-1, 2)).T


def agreement(cases: Cases) -> dict[str, float] | None:
    """Compute Bland and Altman's bias and 95% limits of agreement of density.

    Args:
        cases: The scores.

    Returns:
        `bias`, `lower_limit` and `upper_limit` in percentage points, or None with fewer than two densities.
    """
    differences = np.subtract(*_densities(cases))
    if len(differences) < 2:
        return None
    bias = differences.mean()
    reach = 1.96 * differences.std(ddof=1)
    limits = {"bias": bias, "lower_limit": bias - reach, "upper_limit": bias + reach}
    return {name: round(float(value), 2) for name, value in limits.items()}


def with_spread(values: list[float], digits: int = 2) -> str:
    """Word a mean with its standard deviation.

    Args:
        values: Any number of them.
        digits: After the decimal point.

    Returns:
        Such as "1.50 ± 0.71", or a dash for no values.
    """
    spread = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{spread}" if values else "-"


def report_scores(folder: Path, cases: Cases, before: Cases) -> None:
    """Print the means, and plot the agreement of density if the ground truth has any.

    Args:
        folder: Where the plot goes.
        cases: The scores.
        before: The starting model's, or none.
    """
    groups = {"Before": before, "After": cases} if before else {"Score": cases}
    tables = [columns_of(group.values()) for group in groups.values()]
    rows = [[f"Mean and SD of {len(cases)} cases", *groups]]
    for name in tables[-1]:
        if not name.endswith("density_percent"):
            rows.append([name, *(with_spread(table.get(name, []), 3).replace("±", "+-") for table in tables)])
    print("\n".join(f"{name:<32}" + "".join(f"{cell:>18}" for cell in cells) for name, *cells in rows), flush=True)
    if _densities(cases).size:
        plot_agreement(folder / PLOT_FILE, groups)


def plot_agreement(file: Path, groups: dict[str, Cases]) -> None:
    """Draw Bland-Altman plots of density.

    Args:
        file: The PNG file to write.
        groups: The scores for each panel, by its title.
    """
    from matplotlib.figure import Figure  # Slow to import.

    figure = Figure(figsize=(2 + 3.6 * len(groups), 4), layout="constrained")
    panels = figure.subplots(1, len(groups), sharex=True, sharey=True, squeeze=False)[0]
    for panel, (title, cases) in zip(panels, groups.items(), strict=True):
        found, true = _densities(cases)
        panel.axhline(0, color="0.8", linewidth=0.8)
        panel.scatter((found + true) / 2, found - true, s=18, alpha=0.8)
        if limits := agreement(cases):
            for name, value in limits.items():
                panel.axhline(value, color="C3", linewidth=1, linestyle="-" if name == "bias" else "--")
            title += ": bias {bias:+.1f}, 95% limits {lower_limit:+.1f} to {upper_limit:+.1f}".format(**limits)
        panel.set_title(f"{title} (n = {len(found)})", fontsize=10)
        panel.set_xlabel("Mean of found and labelled density (%)")
    panels[0].set_ylabel("Found less labelled density (percentage points)")
    figure.savefig(file, dpi=110)
