"""The panel's figures: density with its warnings, the place under the cursor, and the findings."""

import html
from typing import Any

from shadowlayer import Result
from shadowlayer.viewer_api import compare
from ShadowLayerLib import findings, views, wording
from ShadowLayerLib.review import Review, has_work

_NO_PLACE = "Point at the scan to read its layer and depth."


def show_figures(ui: Any, review: Review, previewed: Result | None = None) -> None:
    """Show the density, its interval, the warnings and all other figures.

    Args:
        ui: The panel's widgets.
        review: The result in the scene.
        previewed: Shown in place of the review's own result, during a drag.
    """
    result = previewed or review.result
    warnings = [wording.OTHER_IMAGE] * review.has_other_image + list(result.measurements.warnings)
    ui.densityLabel.text = f"Density {wording.density(result)}"
    ui.intervalLabel.text = wording.interval(result)
    ui.intervalLabel.visible = bool(ui.intervalLabel.text)
    ui.densityLabel.enabled = ui.intervalLabel.enabled = not (review.has_edits or review.has_other_image)
    ui.verdictLabel.text = wording.verdict(result)
    ui.verdictLabel.visible = bool(result.verdict)
    ui.warningsLabel.text = "\n".join(warnings)
    ui.warningsLabel.visible = bool(warnings)
    rows = (
        f'<tr><td>{html.escape(title)}</td><td align="right">{value:.1f}</td><td>&nbsp;{unit}</td></tr>'
        for title, value, unit in wording.figures(result)[1:]
    )
    ui.figuresLabel.text = f'<table width="100%">{"".join(rows)}</table>'


def show_offer(ui: Any, review: Review) -> None:
    """Show what a new parse would change, while it waits for the person's choice.

    Args:
        ui: The panel's widgets.
        review: The result that is shown.
    """
    offered = review.offered_step()
    ui.offerFrame.visible = offered is not None
    if offered:
        fits = has_work(offered.result) == has_work(review.result)
        shift_mm = compare(review.result, offered.result).largest_shift_mm if fits else None
        ui.offerLabel.text = wording.offer(review.result, offered.result, shift_mm)


def show_findings(ui: Any, review: Review | None) -> None:
    """List the findings in the panel and in their table.

    Args:
        ui: The panel's widgets.
        review: The result in the scene, or None.
    """
    found = findings.findings_in(review) if review else []
    ui.findingsLabel.text = "\n".join(f"{label}: {wording.describe_place(place)}" for label, place in found)
    ui.findingsLabel.visible = bool(found)
    if review:
        findings.draw_findings(review, found)


def show_cursor(ui: Any, review: Review, crosshair: Any) -> None:
    """Show the layer and the depth under the cursor.

    Args:
        ui: The panel's widgets.
        review: The result in the scene.
        crosshair: Slicer's crosshair node.
    """
    world = [0.0] * 3
    view = crosshair.GetCursorPositionXYZ([0.0] * 3)
    is_known = crosshair.GetCursorPositionRAS(world) and not views.shows_slab(review, view)
    place = findings.place_at(review, world) if is_known else None
    ui.cursorLabel.text = wording.describe_place(place) if place else _NO_PLACE
