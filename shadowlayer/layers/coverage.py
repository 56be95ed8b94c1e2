"""Which scan lines show less than they should, and why."""

from dataclasses import dataclass

import numpy as np

from shadowlayer.inference.grid import WorkingScan
from shadowlayer.inference.shadowing import DEEP_SHADOW, Transmission, transmission_above
from shadowlayer.inference.surfaces import Surfaces

_DARKENED = 0.6
"""A transmission below this counts for the warning, since the shadow model reads a very wide shadow as 0.5 to 0.6.

It was chosen on phantoms 5100 to 5115 without masses. All but one deep, dense breast have under 5% of such lines.
"""

_WEDGE_MM = 2.0
"""A scan line that begins this much deeper than the shallowest lies under a wedge. Set by eye."""
_SAMPLED_FRAMES = 16


@dataclass(frozen=True, eq=False)
class Coverage:
    """Maps of `bool` over (sweep, lateral). No scan line is in two of the first three.

    Attributes:
        wedge: Under one of the black corners that the scanner draws in every frame. That is no fault of the scan.
        lost_contact: Without contact, and under no wedge.
        shadowed: Deeply shadowed above the muscle. The darkness under a wedge, even one of lotion, is no shadow.
        out_of_view: With contact, but the breast goes on below the scan.
        wall_out_of_view: With contact, but the chest wall lies below the scan.
        gaps: The lost contact that has tissue on both sides. Unlike that around the breast's rim, it hides breast.
        darkened: The lines and gaps that are at all dark there. A shadow just under the skin passes for a gap.
    """

    wedge: np.ndarray
    lost_contact: np.ndarray
    shadowed: np.ndarray
    out_of_view: np.ndarray
    wall_out_of_view: np.ndarray
    gaps: np.ndarray
    darkened: np.ndarray


def coverage_of(scan: WorkingScan, surfaces: Surfaces, transmission: Transmission) -> Coverage:
    """Tell the causes apart for which a scan line shows too little.

    Args:
        scan: The scan.
        surfaces: Of its result.
        transmission: Its shadows.

    Returns:
        The maps.
    """
    wedge = np.broadcast_to(_under_wedge(scan), surfaces.contact.shape)
    shallowest_mm = surfaces.top_mm.min(where=surfaces.contact, initial=np.inf)
    is_whole = surfaces.contact & ~wedge & (surfaces.top_mm <= shallowest_mm + _WEDGE_MM)
    usual_muscle_mm = surfaces.depth_mm[1].sum(where=surfaces.contact) / max(surfaces.contact.sum(), 1)
    muscle_mm = np.where(surfaces.contact, surfaces.depth_mm[1], usual_muscle_mm)
    transmitted = transmission_above(transmission, muscle_mm, row_mm=scan.row_mm)
    _, out_of_view, wall_out_of_view = surfaces.cut_off & ~surfaces.implant
    lost_contact = ~surfaces.contact & ~wedge
    gaps = lost_contact & (_between(surfaces.contact) | _between(surfaces.contact.T).T)
    return Coverage(
        wedge=wedge,
        lost_contact=lost_contact,
        shadowed=is_whole & (transmitted < DEEP_SHADOW),
        out_of_view=out_of_view,
        wall_out_of_view=wall_out_of_view,
        gaps=gaps,
        darkened=(is_whole | gaps) & (transmitted < _DARKENED),
    )


def _between(lines: np.ndarray) -> np.ndarray:
    """From the first to the last of them, along the first axis."""
    return np.logical_or.accumulate(lines) & np.logical_or.accumulate(lines[::-1])[::-1]


def _under_wedge(scan: WorkingScan) -> np.ndarray:
    """(lateral,): the run from each side that is black at the top in every frame, and lit further down."""
    lit = scan.image[:: max(1, len(scan.image) // _SAMPLED_FRAMES)].any(axis=0)
    is_lit = lit.any(axis=0)
    first_mm = np.where(is_lit, lit.argmax(axis=0) * scan.row_mm, np.inf)
    is_late = first_mm > first_mm.min() + _WEDGE_MM
    return is_lit & (np.logical_and.accumulate(is_late) | np.logical_and.accumulate(is_late[::-1])[::-1])
