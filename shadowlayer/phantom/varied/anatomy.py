"""The shapes of `varied` breasts. All ranges were set by eye, beside real whole-breast and hand-held images."""

import math

import numpy as np

from shadowlayer.phantom.anatomy import Anatomy, Mass, cover_mm, draw_contact, draw_fascia, draw_lobules
from shadowlayer.phantom.noise import Noise, log_uniform, smoothstep

# Shares of breasts. With the gland's radii, they were set so that about 45% of all scan lines have no gland.
_DEEP_CHEST_SHARE = 0.15
_DENSE_SHARE = 0.22
_WIDE_GLAND_SHARE = 0.2
_THIN_GLAND_SHARE = 0.27

_THINNEST_GLAND_MM = 0.8  # Anything thinner could not be told from a septum.


def draw_varied_anatomy(noise: Noise, scan_depth_mm: float, shadowing_masses: int) -> Anatomy:
    """Draw a breast whose gland is a disc with an edge, outside which boundary 1 lies on boundary 2.

    Args:
        noise: The source of randomness, and the scan lines' positions.
        scan_depth_mm: The depth of the scan, which an operator chooses to suit the breast.
        shadowing_masses: How many masses with a deep shadow to add to those that the seed draws.

    Returns:
        The breast.
    """
    uniform = noise.rng.uniform
    nipple_mm = uniform(-0.4, 0.4, 2) * noise.half_mm
    if uniform() < 0.3:  # A lateral or medial view.
        nipple_mm[1] = uniform(-0.9, 0.9) * noise.half_mm[1]
    from_nipple_mm = noise.distance_mm(nipple_mm)
    dermis = uniform(1.0, 2.6) + 0.08 * noise.map(15)
    rib, rib_offset, rib_wave = _ribs(noise)
    muscle_top, wall = _chest(noise, scan_depth_mm, dermis, from_nipple_mm, rib_wave)

    fat_share = uniform(0.15, 0.62) + uniform(0.02, 0.1) * noise.map(45) + uniform(0, 0.2) * (from_nipple_mm / 70) ** 2
    is_dense = uniform() < _DENSE_SHARE
    fat_share *= uniform(0.35, 0.8) if is_dense else 1
    fat_share *= 1 - uniform(0.2, 0.85) * np.exp(-((from_nipple_mm / uniform(10, 30)) ** 2))
    fat = dermis + np.minimum(fat_share.clip(0.04, 0.8) * (muscle_top - dermis), 22)
    top, floor, ligaments = _gland(noise, nipple_mm, dermis, fat, muscle_top, is_dense)
    has_gland = floor - top > _THINNEST_GLAND_MM
    top = np.where(has_gland, top, muscle_top)

    # Training sees few frames of each breast, and most frames that anyone looks at alone go through a mass.
    shadowing = [uniform() < 0.3 for _ in range(noise.rng.choice([0, 3, 8, 16]))]
    extra = noise.fork(noise.rng.spawn(1)[0])
    masses = [_mass(noise, top, muscle_top, is_shadowing) for is_shadowing in shadowing]
    masses += [_mass(extra, top, muscle_top, is_shadowing=True) for _ in range(shadowing_masses)]
    lifted = top
    for mass in masses:
        if has_gland.flat[noise.distance_mm(np.array(mass.centre_mm[::2])).argmin()]:
            lifted = np.minimum(lifted, cover_mm(noise, mass, log_uniform(extra.rng, 0.3, 4)))
    first = np.where(has_gland, np.maximum(lifted, dermis + 0.3), muscle_top)
    return Anatomy(
        boundaries_mm=np.stack([first, muscle_top, wall]).astype(np.float32),
        dermis_mm=dermis,
        fascia_mm=draw_fascia(noise, dermis, fat),
        ligaments_mm=ligaments,
        gland_floor_mm=np.where(has_gland, floor, muscle_top).astype(np.float32),
        gland_bias=(uniform(1.5, 4) if uniform() < 0.5 + 0.3 * is_dense else uniform(-0.7, 1.5)) + 0.6 * noise.map(40),
        rib=rib,
        rib_top_mm=wall + 0.3 + uniform(1, 4.5) * np.minimum(rib_offset, 1.3) ** 2,
        pleura_mm=wall + uniform(3.5, 8) + uniform(0.3, 1.5) * noise.map(35) - uniform(0, 1) * rib_wave,
        nipple=smoothstep((uniform(4, 10) - from_nipple_mm) / 2),
        contact=draw_contact(noise, reach=(0.8, 1.4)),
        masses=tuple(masses),
        implant_mm=np.full(first.shape, np.inf, np.float32),
    )


def _ribs(noise: Noise) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rib membership, the distance from a rib's middle in half-widths, and a wave from 0 on ribs to 1 between them."""
    uniform = noise.rng.uniform
    period_mm = uniform(26, 42)
    # Most frames cut the ribs at a slant, as axial slices do, and some straight across, as sagittal slices do.
    angle = uniform(-0.9, 0.9) if uniform() < 0.65 else uniform(0.9, np.pi - 0.9)
    across_mm = noise.along_mm(angle) + uniform(-1, 1) * noise.x**2 / 200 + 4.5 * noise.map(60)
    phase = np.abs((across_mm / period_mm + uniform()) % 1 - 0.5)
    offset = phase / (uniform(0.17, 0.29) * np.exp(0.15 * noise.map(40)))
    return smoothstep((1 - offset) * uniform(1.5, 5)), offset, np.sin(np.pi * phase) ** uniform(1.3, 2)


def _chest(
    noise: Noise, scan_depth_mm: float, dermis_mm: np.ndarray, from_nipple_mm: np.ndarray, rib_wave: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The top and the bottom of the muscle. The thinner it is, the more its top follows the ribs."""
    uniform = noise.rng.uniform
    scale = min(scan_depth_mm, 60) / 50
    apex_mm = scale * (uniform(32, 48) if uniform() < _DEEP_CHEST_SHARE else uniform(17, 32))
    mound = 1 - uniform(-0.1, 0.55) * smoothstep(from_nipple_mm / 45 - 1.3)
    arch_mm = uniform(0, 19) * ((noise.x - uniform(-35, 35)) / 86) ** 2 + uniform(-2, 6) * (noise.y / 83) ** 2
    tilt_mm = uniform(0, 5) * noise.along_mm(uniform(0, 2 * np.pi)) / 85
    muscle_top = apex_mm * mound + scale * (arch_mm + tilt_mm) + uniform(0.3, 2.2) * noise.map(60) + 0.2 * noise.map(12)
    taper = uniform(0.1, 1) * noise.along_mm(uniform(0, 2 * np.pi)) / 85 + uniform(0.05, 0.3) * noise.map(55)
    thickness = np.clip(log_uniform(noise.rng, 2.8, 9) * np.exp(taper), 1, 15)
    sag_mm = uniform(0.3, 4) * (rib_wave - 0.5) * (1 + 0.35 * noise.map(50)).clip(0)
    follows = np.exp(-((thickness / 5.5) ** 2))
    muscle_top = dermis_mm + 2 + np.logaddexp(0, muscle_top + follows * sag_mm - dermis_mm - 2)
    wall = muscle_top + np.clip(thickness + (1 - follows) * sag_mm, 1, 15)
    return muscle_top.astype(np.float32), wall.astype(np.float32)


def _gland(
    noise: Noise,
    nipple_mm: np.ndarray,
    dermis_mm: np.ndarray,
    fat_mm: np.ndarray,
    muscle_top: np.ndarray,
    is_dense: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gland's top and floor, which meet at its edge, and the ligaments that rise from its peaks."""
    uniform = noise.rng.uniform
    radius_mm = uniform(90, 150) if uniform() < _WIDE_GLAND_SHARE else uniform(42, 88)
    radius_mm += 15 * is_dense
    stretch = math.exp(uniform(-0.25, 0.25))
    centre_y, centre_x = (nipple_mm * uniform(0.4, 1) + uniform(-10, 10, 2)).tolist()
    inside_mm = radius_mm - np.hypot((noise.y - centre_y) * stretch, (noise.x - centre_x) / stretch)
    inside_mm += uniform(2, 10) * noise.map(45) + uniform(0, 4) * noise.map(10)
    if uniform() < 0.35 and not is_dense:  # Islands.
        inside_mm = np.minimum(inside_mm, uniform(8, 25) * (noise.map(uniform(25, 60)) + uniform(0.2, 1.2)))
    profile = (1 - np.exp(-inside_mm.clip(0) / log_uniform(noise.rng, 3, 45))) ** uniform(0.55, 1)

    retromammary = np.clip(uniform(0, 0.7) ** 2 + 0.04 + uniform(0.02, 0.12) * noise.map(25), 0, 0.7)
    room_mm = (1 - retromammary * (0.5 if is_dense else 1)) * (muscle_top - fat_mm)
    thickness = room_mm * profile
    if uniform() < _THIN_GLAND_SHARE and not is_dense:
        thickness = np.minimum(thickness, uniform(1.3, 3.5) * np.exp(0.35 * noise.map(20)))
    height = (uniform(-0.2, 0.75) + 0.15 * noise.map(40)).clip(0, 1)  # Where in its room a thinning gland lies.
    level_mm = fat_mm + (1 - height) * (room_mm - thickness)
    lobules = draw_lobules(noise, level_mm)
    # Ligaments level off as they near the skin.
    span_mm = level_mm - dermis_mm
    rise = (level_mm - lobules) / span_mm * uniform(0.8, 1.8)
    lobules = dermis_mm + span_mm * np.where(rise > 0, 0.12 + 0.88 * np.exp(-rise.clip(0)), 1 - 0.5 * rise)
    top = lobules[0] + uniform(0.05, 0.35) * noise.map(4)
    scallop_mm = top - level_mm
    floor = level_mm + thickness + scallop_mm * np.exp(-thickness / uniform(2, 7)) + uniform(0, 0.35) * noise.map(6)
    floor = np.where(inside_mm > 0, np.minimum(floor, muscle_top), 0)
    return np.maximum(top, dermis_mm + 0.3), floor, lobules[1:]


def _mass(noise: Noise, first_mm: np.ndarray, second_mm: np.ndarray, is_shadowing: bool) -> Mass:
    """A cyst or a solid mass. A shadowing one is larger, often shallow, and takes 14 to 56 dB through its middle."""
    uniform = noise.rng.uniform
    centre = uniform(-0.8, 0.8, 2) * noise.half_mm
    line = noise.distance_mm(centre).argmin()
    bottom = float(second_mm.flat[line])
    top = min(float(first_mm.flat[line]), 0.6 * bottom)
    radius = log_uniform(noise.rng, 4, 20) if is_shadowing else log_uniform(noise.rng, 2, 15)
    height = max(min(radius * uniform(0.4, 1.1), (bottom - 3) / 2), 0.5)
    radius = min(radius, 3 * height)
    depth = top + uniform(-0.8 if is_shadowing else -0.25, 0.9) * (bottom - top)
    depth = min(max(depth, 2.5 + height), bottom - height - 0.5)
    if is_shadowing:
        echo_db = uniform(-18, -6)
        loss_db = uniform(7, 28)
    elif uniform() < 0.25:
        echo_db = -24.0
        loss_db = -uniform(1, 3)
    else:
        echo_db = uniform(-13, -1)
        loss_db = uniform(-3, 5)
    return Mass(
        centre_mm=(float(centre[0]), depth, float(centre[1])),
        radii_mm=(radius * uniform(0.8, 1.2), height, radius),
        echo_db=echo_db,
        loss_db_per_mm=loss_db / height,
    )
