"""The shape of one simulated breast: every surface as a (sweep, lateral) map of depths in mm.

All ranges were set by eye.
"""

from dataclasses import dataclass, replace

import numpy as np

from shadowlayer.phantom.noise import Noise, smoothstep


@dataclass(frozen=True)
class Mass:
    """An ellipsoid.

    Attributes:
        centre_mm: (sweep, depth, lateral).
        radii_mm: (sweep, depth, lateral).
        echo_db: Its level against plain fat.
        loss_db_per_mm: Its attenuation. A negative loss gives enhancement behind it.
    """

    centre_mm: tuple[float, float, float]
    radii_mm: tuple[float, float, float]
    echo_db: float
    loss_db_per_mm: float


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A breast, as maps of shape (sweep, lateral). Depths are measured from the skin's outer surface.

    Attributes:
        boundaries_mm: The three true boundaries, ordered and stacked.
        dermis_mm: The skin's inner surface.
        fascia_mm: A bright line in the fat that is no boundary.
        ligaments_mm: Two stacked lobule walls that rise from the peaks of boundary 1.
        gland_floor_mm: Where retromammary fat begins.
        gland_bias: High where the parenchyma is solid, low where it is fat with islands of gland.
        rib: Membership from 0 to 1.
        rib_top_mm: The ribs' rounded tops.
        pleura_mm: The surface of the lung.
        nipple: Membership from 0 to 1 of the nipple, or of a scar.
        contact: From 0 for air to 1 for full contact.
        masses: Cysts and solid masses.
        is_fatty: Whether the gland has been taken away.
        implant_mm: An implant's front, and infinite where there is none.
    """

    boundaries_mm: np.ndarray
    dermis_mm: np.ndarray
    fascia_mm: np.ndarray
    ligaments_mm: np.ndarray
    gland_floor_mm: np.ndarray
    gland_bias: np.ndarray
    rib: np.ndarray
    rib_top_mm: np.ndarray
    pleura_mm: np.ndarray
    nipple: np.ndarray
    contact: np.ndarray
    masses: tuple[Mass, ...]
    implant_mm: np.ndarray
    is_fatty: bool = False


def draw_anatomy(noise: Noise, shadowing_masses: int) -> Anatomy:
    """Draw the breast of the fixed scanner presets, whose gland fills most of the scan.

    Args:
        noise: The source of randomness, and the scan lines' positions.
        shadowing_masses: How many masses with a deep shadow to add.

    Returns:
        The breast.
    """
    uniform = noise.rng.uniform
    from_nipple_mm = noise.distance_mm(uniform(-0.45, 0.45, 2) * noise.half_mm)
    nipple = smoothstep((uniform(4, 7) - from_nipple_mm) / 2)
    muscle_top, wall = _chest(noise)
    dermis = uniform(1.3, 2.1) + 0.08 * noise.map(15)
    fat = np.clip(uniform(0.22, 0.68) * muscle_top.min(), 4.5, 20)
    fat = fat + uniform(0.1, 0.6) * (muscle_top - muscle_top.min())
    fat = fat + uniform(0.5, 1.8) * noise.map(30)
    fat = fat * (1 - uniform(0.3, 0.75) * np.exp(-((from_nipple_mm / 14) ** 2)))
    rim = smoothstep((from_nipple_mm + 10 * noise.map(30) - uniform(60, 130)) / 30)
    lobules = draw_lobules(noise, fat + rim * (muscle_top + 1 - fat))
    first = np.clip(lobules[0] + 0.2 * noise.map(4), dermis + 0.5, muscle_top)
    count = noise.rng.choice(4, p=[0.3, 0.35, 0.2, 0.15])
    masses = [_mass(noise, first, muscle_top) for _ in range(count)]
    for _ in range(shadowing_masses):  # Each takes 20 to 40 dB through its middle.
        mass = _mass(noise, first, muscle_top)
        masses.append(replace(mass, echo_db=-12.0, loss_db_per_mm=uniform(10, 20) / mass.radii_mm[1]))
    for mass in masses:
        first = np.minimum(first, cover_mm(noise, mass, steepness=0.05))
    first = np.maximum(first, dermis + 0.5)
    retromammary = np.clip(uniform(0, 0.45) + 0.13 * noise.map(22), 0, 0.8) * (muscle_top - first)
    rib, rib_drop = _ribs(noise)
    return Anatomy(
        boundaries_mm=np.stack([first, muscle_top, wall]).astype(np.float32),
        dermis_mm=dermis,
        fascia_mm=draw_fascia(noise, dermis, fat),
        ligaments_mm=lobules[1:],
        gland_floor_mm=muscle_top - retromammary,
        gland_bias=uniform(-0.8, 2.2) - 1.2 * rim + 0.4 * noise.map(35),
        rib=rib,
        rib_top_mm=wall + rib_drop,
        pleura_mm=wall + uniform(3.5, 5.5) + 0.3 * noise.map(20),
        nipple=nipple,
        contact=draw_contact(noise),
        masses=tuple(masses),
        implant_mm=np.full(first.shape, np.inf, np.float32),
    )


def draw_fascia(noise: Noise, dermis_mm: np.ndarray, fat_mm: np.ndarray) -> np.ndarray:
    """Draw a wavy line in the upper half of the fat.

    Args:
        noise: The source of its level and its waves.
        dermis_mm: (sweep, lateral): the depth of the fat's top.
        fat_mm: (sweep, lateral): the depth of the fat's bottom.

    Returns:
        The line's depth, (sweep, lateral), in mm.
    """
    level_mm = dermis_mm + noise.rng.uniform(0.1, 0.5) * np.clip(fat_mm - dermis_mm, 3, 14)
    return level_mm + 0.5 * noise.map(12) + 0.15 * noise.map(4)


def draw_lobules(noise: Noise, fat_mm: np.ndarray) -> np.ndarray:
    """Draw the floor of the fat as many overlapping bowls.

    Args:
        noise: The source of randomness.
        fat_mm: The floor's mean depth, of shape (sweep, lateral).

    Returns:
        The three deepest bowls in each scan line, stacked. The first is the floor, which peaks where bowls meet.
    """
    uniform = noise.rng.uniform
    width_mm = uniform(10, 30)
    rise_mm = uniform(1.0, 5.0)
    v = (noise.y + 2 * noise.map(18)) / width_mm
    u = (noise.x + 2 * noise.map(18)) / width_mm
    jitter = uniform(0, 1, (3, 64, 64))
    bowls = []
    for step_v, step_u in np.ndindex(5, 5):
        cell_v = np.floor(v).astype(int) + step_v - 2
        cell_u = np.floor(u).astype(int) + step_u - 2
        shift_v, shift_u, sag = jitter[:, cell_v % 64, cell_u % 64]
        bowls.append(0.6 * sag - 2.2 * ((v - cell_v - shift_v) ** 2 + (u - cell_u - shift_u) ** 2))
    return fat_mm + rise_mm * np.clip(fat_mm / 10, 0.3, 1.2) * np.sort(bowls, axis=0)[:-4:-1]


def cover_mm(noise: Noise, mass: Mass, steepness: float) -> np.ndarray:
    """Return the dome of parenchyma that a mass pushes ahead of it.

    Args:
        noise: Gives the scan lines' positions.
        mass: The mass beneath the dome.
        steepness: The larger it is, the faster the dome's sides fall.

    Returns:
        The dome's depth, (sweep, lateral), in mm.
    """
    y, depth, x = mass.centre_mm
    length, height, width = mass.radii_mm
    reach = ((noise.y - y) / length) ** 2 + ((noise.x - x) / width) ** 2
    return depth - height - 0.4 + 0.55 * height * reach + steepness * reach**3


def draw_contact(noise: Noise, reach: tuple[float, float] = (0.78, 1.35)) -> np.ndarray:
    """Draw a rounded patch under the probe, less a few air pockets.

    Args:
        noise: The source of randomness.
        reach: The range of the patch's size, as a share of the scan's.

    Returns:
        Contact from 0 to 1, of shape (sweep, lateral).
    """
    uniform = noise.rng.uniform
    radii_mm = uniform(*reach, 2) * np.maximum(noise.half_mm, 25)
    y, x = uniform(-0.15, 0.15, 2) * noise.half_mm
    order = uniform(2.2, 4)
    radius = np.abs((noise.y - y) / radii_mm[0]) ** order + np.abs((noise.x - x) / radii_mm[1]) ** order
    inside_mm = (1 - radius ** (1 / order)) * radii_mm.mean() + 2.5 * noise.map(25)
    for _ in range(noise.rng.integers(3)):
        inside_mm = np.minimum(inside_mm, noise.distance_mm(uniform(-0.9, 0.9, 2) * noise.half_mm) - uniform(2, 8))
    return smoothstep(inside_mm / uniform(1, 4))


def _chest(noise: Noise) -> tuple[np.ndarray, np.ndarray]:
    """The top and the bottom of the muscle: an arch, in one breast of four too deep to be seen whole."""
    uniform = noise.rng.uniform
    top = uniform(30, 46) if uniform() < 0.25 else uniform(13, 29)
    arch = (
        uniform(5, 16) * ((noise.x - uniform(-25, 25)) / 86) ** 2
        + uniform(0, 9) * ((noise.y - uniform(-35, 35)) / 83) ** 2
    )
    muscle_top = top + arch + uniform(0.3, 1.2) * noise.map(40) + 0.2 * noise.map(12)
    taper = 1 + uniform(-0.35, 0.35) * noise.y / 83 + uniform(-0.3, 0.3) * noise.x / 86
    thickness = uniform(4, 10) * taper + 0.6 * noise.map(30)
    return muscle_top, muscle_top + np.maximum(thickness, 1.5)


def _mass(noise: Noise, first_mm: np.ndarray, second_mm: np.ndarray) -> Mass:
    uniform = noise.rng.uniform
    centre = uniform(-0.7, 0.7, 2) * noise.half_mm
    line = noise.distance_mm(centre).argmin()
    top = float(first_mm.flat[line])
    bottom = float(second_mm.flat[line])
    radius = float(np.exp(uniform(np.log(2.5), np.log(18))))
    height = min(radius * uniform(0.5, 0.9), (bottom - 3) / 2)
    depth = float(np.clip(uniform() * (bottom - top) + top, 2.5 + height, bottom - height - 0.5))
    is_cyst = uniform() < 0.35
    return Mass(
        centre_mm=(float(centre[0]), depth, float(centre[1])),
        radii_mm=(radius * uniform(0.8, 1.2), height, radius),
        echo_db=-24.0 if is_cyst else uniform(-15, -6),
        loss_db_per_mm=-uniform(1, 3) / height if is_cyst else uniform(0, 10) / height,
    )


def _ribs(noise: Noise) -> tuple[np.ndarray, np.ndarray]:
    """Where the ribs are, and how far their rounded tops fall below the chest wall."""
    uniform = noise.rng.uniform
    angle = uniform(-0.7, 0.7)
    period_mm = uniform(24, 34)
    across = noise.y * np.cos(angle) + noise.x * np.sin(angle) + uniform(-1, 1) * noise.x**2 / 300 + noise.map(40)
    offset = np.abs((across + uniform(0, period_mm)) % period_mm - period_mm / 2) / uniform(5.5, 8.5)
    return smoothstep((1 - offset) * 6), 0.2 + 3 * np.minimum(offset, 1.2) ** 3
