"""Scanner presets: the families of appearance that a phantom may have. All levels were set by eye."""

from dataclasses import dataclass, replace

import numpy as np

from shadowlayer.errors import Option, OptionError
from shadowlayer.phantom.noise import Stream, log_uniform, power


@dataclass(frozen=True)
class ScannerPreset:
    """Shifts from the plain preset, whose own levels vary from seed to seed.

    Attributes:
        gland_db: Added to the fibroglandular tissue.
        muscle_db: Added to the muscle.
        fascia_db: Added to the lines in the fat that are no boundary.
        boundary_db: Added to the line on boundary 1.
        deep_lines_db: Added to the lines above and below the muscle.
        haze_db: Added to the noise floor.
        haze_db_per_mm: Added to the noise floor's rise with depth.
        grey_shift: Added to the grey of fat, on a scale from 0 to 1.
        contrast: Divides the dynamic range.
        beam_scale: Multiplies the width of the point-spread function.
        angles: How many angles are compounded.
        speckle_scale: Multiplies the contrast of the speckle.
        gain_db_per_mm: The error of the depth gain.
        ghost: The share of each echo's power that comes back again from twice the depth.
        late_echo: The share of each echo's power that trails behind it.
        late_echo_mm: The length of that trail.
        filter_share: The strength, from 0 to 1, of speckle reduction, sharpening and an S-shaped grey scale.
        has_focal_zones: Whether the joins between focal zones show.
        has_power_law: Whether the grey scale is a power law, not a logarithm.
        is_compounded: Whether a `CompoundingScanner` makes the image.
    """

    gland_db: float = 0
    muscle_db: float = 0
    fascia_db: float = 0
    boundary_db: float = 0
    deep_lines_db: float = 0
    haze_db: float = 0
    haze_db_per_mm: float = 0
    grey_shift: float = 0
    contrast: float = 1
    beam_scale: float = 1
    angles: int = 3
    speckle_scale: float = 1
    gain_db_per_mm: float = 0
    ghost: float = 0
    late_echo: float = 0
    late_echo_mm: float = 1
    filter_share: float = 0
    has_focal_zones: bool = False
    has_power_law: bool = False
    is_compounded: bool = False


_FIXED = {
    "plain": ScannerPreset(),
    "faint": ScannerPreset(gland_db=-2.5, muscle_db=4, fascia_db=4, boundary_db=-4, haze_db=1),
    # Keep these three out of training, so that they can stand in for other makers' scanners.
    "filtered": ScannerPreset(
        gland_db=-3,
        muscle_db=7,
        fascia_db=7,
        boundary_db=-6,
        haze_db=4,
        beam_scale=1.9,
        filter_share=1,
        has_focal_zones=True,
    ),
    "dated": ScannerPreset(
        haze_db=-3, beam_scale=2.2, angles=1, speckle_scale=1.2, gain_db_per_mm=-0.25, ghost=0.15, has_power_law=True
    ),
    "compounded": ScannerPreset(gland_db=-1, muscle_db=3, fascia_db=2, boundary_db=-1, haze_db=2, is_compounded=True),
}
PRESET_NAMES = (*_FIXED, "varied")
"""The values that `look` takes."""


def preset_named(name: str, seed: int) -> ScannerPreset:
    """Find a scanner preset by its name.

    Args:
        name: One of `PRESET_NAMES`.
        seed: Decides the levels of `varied`.

    Returns:
        The preset.

    Raises:
        OptionError: If there is no such preset.
    """
    if name not in PRESET_NAMES:
        raise OptionError(Option("look"), f" takes {', '.join(PRESET_NAMES)}, not {name!r}")
    return _FIXED[name] if name in _FIXED else _varied(Stream.PRESET.of(seed))


def _varied(rng: np.random.Generator) -> ScannerPreset:
    uniform = rng.uniform
    preset = ScannerPreset(
        gland_db=uniform(-2.5, 2),
        muscle_db=uniform(-3, 4),
        fascia_db=uniform(-6, 4),
        boundary_db=uniform(-8, 0),
        deep_lines_db=uniform(-6, 1),
        haze_db=uniform(-6, 3),
        beam_scale=log_uniform(rng, 0.55, 1.3),
        angles=1 if uniform() < 0.12 else 2,
        grey_shift=uniform(-0.1, 0.01),
        contrast=uniform(0.95, 1.3),
        haze_db_per_mm=uniform(-0.35, 0.05),
        speckle_scale=uniform(0.7, 1.15),
        gain_db_per_mm=uniform(-0.08, 0.08),
    )
    if uniform() < 0.6:
        return preset
    return replace(
        preset,
        gain_db_per_mm=uniform(-0.18, 0.12),
        ghost=float(power(uniform(-28, -10))),
        late_echo=float(power(uniform(-18, -5))),
        late_echo_mm=uniform(1.5, 8),
        filter_share=min(max(uniform(-1, 1.1), 0), 1) * preset.angles / 2,
    )
