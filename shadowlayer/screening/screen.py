"""What `parse` does to a scan first: cut away padding, stand a picture upright, and doubt that it shows a breast.

Training and `shadows` take a scan as it was read, since their labels and networks go with the whole frame.
"""

from dataclasses import replace

import numpy as np

from shadowlayer.core.flags import Flag
from shadowlayer.core.scan import Scan
from shadowlayer.readers.padding import content_box
from shadowlayer.screening.image_features import GRAIN_ROWS, ImageFeatures

_SAMPLED_FRAMES = 5
_SKIN = 0.15
_DEEP_MM, _FAN = 80.0, 0.85
_LIES_ON_ITS_SIDE = -0.25
_POSSIBLE, _LIKELY, _CERTAIN = 0.5, 1.75, 3.5
_MAYBE_UPSIDE_DOWN = (
    "The picture may be upside down, or cut off below the skin. If it is upside down, give --depth-axis."
)


def screened(scan: Scan) -> Scan:
    """The same file, as it should be parsed. `acquisition.not_breast` says why no figure should be given."""
    if scan.spacing_mm is None:
        return scan
    box = content_box(scan.voxels)
    scan = replace(scan, voxels=scan.voxels[box], geometry=scan.geometry.cropped(box))
    looks = _looks(scan)
    if scan.top_is_assumed:
        scan, looks[0] = _upright(scan, looks[0])
    traits = list(filter(None, map(_foreign_trait, looks)))
    reason = traits[len(traits) // 2] if 2 * len(traits) > len(looks) else None
    return replace(scan, acquisition=replace(scan.acquisition, not_breast=scan.acquisition.not_breast or reason))


def _looks(scan: Scan) -> list[ImageFeatures]:
    assert scan.spacing_mm is not None
    places = np.unique(np.linspace(0, len(scan.voxels), _SAMPLED_FRAMES + 2)[1:-1].astype(int))
    return [ImageFeatures(np.ascontiguousarray(scan.voxels[place]), scan.spacing_mm[1:]) for place in places]


def _upright(scan: Scan, look: ImageFeatures) -> tuple[Scan, ImageFeatures]:
    """To be turned with no skin to show for it takes far more, since pictures get cropped below the skin."""
    if look.layering < _LIES_ON_ITS_SIDE:
        candidates = [_transposed(scan), _flipped(_transposed(scan))]
    elif look.uprightness < -_LIKELY and look.depth_mm <= _DEEP_MM:
        candidates = [_flipped(scan)]
    else:
        candidates = []
    for turned in candidates:
        (turned_look,) = _looks(turned)
        needed = _LIKELY if turned_look.skin > _SKIN else _CERTAIN
        if turned_look.uprightness > needed and not _foreign_trait(turned_look):
            place = "last" if turned.geometry.depth_reversed else "first"
            line = "row" if turned.geometry.axes[1] > turned.geometry.axes[2] else "column"
            note = (
                f"The picture was turned, since it shows the skin in its {place} {line}. --depth-axis overrules that."
            )
            return replace(turned, flags=(*scan.flags, Flag("turned", note))), turned_look
    if look.uprightness < -_POSSIBLE and look.layering > 0:
        return replace(scan, flags=(*scan.flags, Flag("maybe_upside_down", _MAYBE_UPSIDE_DOWN))), look
    return scan, look


def _flipped(scan: Scan) -> Scan:
    geometry = replace(scan.geometry, depth_reversed=not scan.geometry.depth_reversed)
    return replace(scan, voxels=scan.voxels[:, ::-1], geometry=geometry)


def _transposed(scan: Scan) -> Scan:
    scan = _flipped(scan) if scan.geometry.depth_reversed else scan
    assert scan.spacing_mm is not None
    (sweep, depth, lateral), (sweep_mm, depth_mm, lateral_mm) = scan.geometry.axes, scan.spacing_mm
    geometry = replace(scan.geometry, axes=(sweep, lateral, depth))
    return replace(
        scan, voxels=scan.voxels.swapaxes(1, 2).copy(), spacing_mm=(sweep_mm, lateral_mm, depth_mm), geometry=geometry
    )


def _foreign_trait(look: ImageFeatures) -> str | None:
    """Real pictures may lack the skin, or have any one of these traits, but hardly both."""
    if look.structure < 0.18:
        return "it has no more structure than noise"
    if look.layering < _LIES_ON_ITS_SIDE:
        return "its texture runs down the image, not across (if it lies on its side, give --depth-axis)"
    if look.grain < 0.18 and look.rows >= GRAIN_ROWS:
        return "it has no speckle"
    if look.depth_mm > _DEEP_MM and look.footprint < _FAN:
        return "it is a deep fan, as an abdominal probe gives"
    if look.skin > _SKIN:
        return None
    traits = {
        "is as even as noise": look.structure < 0.35 and look.variety < 0.24,
        "has no layers": look.layering < 0.3,
        "has no speckle": look.grain < (0.36 if look.depth_mm > 25 else 0.28) or look.flatness > 0.65,
        "has the outline of a fan or a body": look.footprint < 0.52,
        "is too deep": look.depth_mm > _DEEP_MM,
    }
    return next((f"it shows no skin and {trait}" for trait, is_shown in traits.items() if is_shown), None)
