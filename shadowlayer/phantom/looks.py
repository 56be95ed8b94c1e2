"""The families of appearance that a phantom may have."""

from dataclasses import dataclass

import numpy as np

from shadowlayer.errors import OptionError


@dataclass(frozen=True)
class Look:
    """Shifts from the plain look, whose own levels vary from seed to seed.

    Attributes:
        fascia_db, boundary_db: Of the lines in the fat that are no boundary, and of the line that is the first one.
        deep_lines_db: Of the lines above and below the muscle.
        beam_scale: The width of the point-spread function.
        is_filtered: Whether the scanner smooths speckle, sharpens edges, joins focal zones and bends its grey scale.
        is_dated: Whether it has one angle, too little depth gain, ghosts of bright lines, and a power-law grey scale.
        is_compounded: Whether a `CompoundingScanner` takes the picture.
        is_untidy: Whether the breast takes rarer shapes and is full of `Clutter`. Other looks share their anatomy.
        is_rough: Whether lines are worn and many, and the scanner has ghosts, late echoes and filters at random.
    """

    gland_db: float = 0
    muscle_db: float = 0
    fascia_db: float = 0
    boundary_db: float = 0
    deep_lines_db: float = 0
    haze_db: float = 0
    beam_scale: float = 1
    is_filtered: bool = False
    is_dated: bool = False
    is_compounded: bool = False
    is_untidy: bool = False
    is_rough: bool = False


_FIXED = {
    "plain": Look(),
    "faint": Look(gland_db=-2.5, muscle_db=4, fascia_db=4, boundary_db=-4, haze_db=1),
    # Keep these three out of training, so that they can stand in for other makers' scanners.
    "filtered": Look(
        gland_db=-3, muscle_db=7, fascia_db=7, boundary_db=-6, haze_db=4, beam_scale=1.9, is_filtered=True
    ),
    "dated": Look(beam_scale=2.2, haze_db=-3, is_dated=True),
    "compounded": Look(gland_db=-1, muscle_db=3, fascia_db=2, boundary_db=-1, haze_db=2, is_compounded=True),
}
LOOKS = (*_FIXED, "varied")


def look_named(name: str, seed: int) -> Look:
    if name not in LOOKS:
        raise OptionError(f"--look takes {', '.join(LOOKS)}, not {name!r}")
    if name in _FIXED:
        return _FIXED[name]
    uniform = np.random.default_rng([seed, 1]).uniform
    return Look(
        gland_db=uniform(-4, 2),
        muscle_db=uniform(-5, 7),
        fascia_db=uniform(-10, 7),
        boundary_db=uniform(-7, 2),
        deep_lines_db=uniform(-8, 1),
        haze_db=uniform(-8, 4),
        beam_scale=np.exp(uniform(-0.3, 0.5)),
        is_untidy=True,
        is_rough=uniform() < 0.5,
    )
