"""Changes to any `Anatomy`: no gland, a mastectomy, and an implant. All ranges were set by eye."""

from dataclasses import replace

import numpy as np

from shadowlayer.phantom.anatomy import Anatomy
from shadowlayer.phantom.noise import Noise, log_uniform, power, smoothstep
from shadowlayer.phantom.tissue import TissueFrame


def without_gland(anatomy: Anatomy) -> Anatomy:
    """Return the same breast, wholly fatty: boundary 1 lies on boundary 2 everywhere.

    Args:
        anatomy: The breast, which is left as it is.
    """
    boundaries_mm = anatomy.boundaries_mm[[1, 1, 2]]
    return replace(anatomy, boundaries_mm=boundaries_mm, gland_floor_mm=boundaries_mm[1], is_fatty=True)


def after_mastectomy(anatomy: Anatomy, noise: Noise) -> Anatomy:
    """Leave skin, 2 to 8 mm of fat and the chest, with a scar in most cases.

    Args:
        anatomy: The breast before.
        noise: The source of randomness.

    Returns:
        What is left.
    """
    uniform = noise.rng.uniform
    fat_mm = uniform(2, 7) + uniform(0.4, 1.5) * noise.map(45) + uniform(0, 3) * (noise.x / 86) ** 2
    muscle_top = anatomy.dermis_mm + fat_mm.clip(2, 8)
    from_scar_mm = np.abs(noise.along_mm(uniform(0, np.pi)) - uniform(-25, 25) + 2 * noise.map(40))
    scar = smoothstep(uniform(1, 3.5) - from_scar_mm) * (uniform() < 0.7)
    flat = _moved(without_gland(anatomy), noise, anatomy.boundaries_mm[1], muscle_top, muscle_top)
    return replace(flat, nipple=scar)


class Implant:
    """A wide lens of silicone or saline, under the gland or under the muscle.

    Args:
        anatomy: The breast without it.
        noise: The source of randomness.
        depth_mm: The depths of the rows.

    Attributes:
        anatomy: The breast with it: pressed thin in front, and with the chest pushed back.
    """

    def __init__(self, anatomy: Anatomy, noise: Noise, depth_mm: np.ndarray) -> None:
        uniform = noise.rng.uniform
        is_under_muscle = uniform() < 0.5
        pocket_mm = anatomy.boundaries_mm[2 if is_under_muscle else 1]
        centre_mm = uniform(-0.25, 0.25, 2) * noise.half_mm
        radius = noise.distance_mm(centre_mm) / uniform(52, 88) + 0.02 * noise.map(40)
        lens = np.sqrt((1 - radius**2).clip(0))
        cover_mm = uniform(0.1, 0.38) * min(float(2 * depth_mm.mean()), 50) + 3 * is_under_muscle
        dome_mm = anatomy.dermis_mm + cover_mm + uniform(0, 8) * radius**2 + uniform(0.1, 1.1) * noise.map(28)
        dome_mm = np.clip(dome_mm, anatomy.dermis_mm + 2, pocket_mm)
        front_mm = pocket_mm + (1 - (1 - lens) ** 2) * (dome_mm - pocket_mm)
        self._back_mm = np.maximum(front_mm + uniform(18, 50) * lens, pocket_mm + 8 * lens).astype(np.float32)
        self.anatomy = replace(
            _moved(anatomy, noise, pocket_mm, front_mm, self._back_mm),
            implant_mm=np.where(lens > 0, np.minimum(front_mm, self._back_mm), np.inf).astype(np.float32),
        )
        self._axes_mm = (noise.axes_mm[0], depth_mm, noise.axes_mm[1])
        self._shell_offsets_mm = uniform(0.55, 1.1) * np.arange(noise.rng.integers(2, 4), dtype=np.float32)
        self._shell_db = uniform(10, 19) + 2 * noise.map(14) + noise.map(3)
        self._filling_db = uniform(-34, -16)
        self._reverberation_db = uniform(-13, 0)
        self._reverberation_mm = log_uniform(noise.rng, 2.5, 12)
        self._bands = noise.field(uniform(8, 40), uniform(0.5, 1.2))

    def added_to(self, tissue: TissueFrame, index: int) -> TissueFrame:
        """Paint the implant into a frame.

        Args:
            tissue: A frame of `self.anatomy`.
            index: The frame's number.

        Returns:
            The frame with the filling, the shell, and the reverberation under its front.
        """
        sweep_mm, depth_mm, lateral_mm = self._axes_mm
        is_present = np.isfinite(self.anatomy.implant_mm[index])
        back_mm = self._back_mm[index]
        under_front_mm = depth_mm[:, None] - np.where(is_present, self.anatomy.implant_mm[index], back_mm)
        over_back_mm = back_mm - depth_mm[:, None]
        inside = (under_front_mm >= 0) & (over_back_mm > 0) & is_present
        bands = self._bands.frame(float(sweep_mm[index]), under_front_mm, lateral_mm)
        fading_db = 10 * (under_front_mm / self._reverberation_mm).clip(0, 2) ** 2
        filling = power(self._filling_db) + power(self._reverberation_db + 3 * bands - fading_db)
        width_mm = max(0.16, float(depth_mm[0]))
        shell = np.zeros_like(filling)
        for from_shell_mm in (under_front_mm, over_back_mm):
            facing = 1 / (1 + 3 * np.gradient(from_shell_mm[0], lateral_mm) ** 2)
            for offset_mm in self._shell_offsets_mm:
                shell += facing * smoothstep(1 - np.abs(from_shell_mm - offset_mm) / width_mm)
        shell *= power(self._shell_db[index]) * is_present
        return replace(tissue, scatter=np.where(inside, filling, tissue.scatter) + shell, haze=tissue.haze * ~inside)


def _moved(anatomy: Anatomy, noise: Noise, cut_mm: np.ndarray, front_mm: np.ndarray, back_mm: np.ndarray) -> Anatomy:
    """Cut along a surface, squeeze what lies above it to end at `front_mm`, and move the rest to start at `back_mm`."""
    dermis_mm = anatomy.dermis_mm
    squeeze = (front_mm - dermis_mm) / (cut_mm - dermis_mm)

    def move(depth_mm: np.ndarray) -> np.ndarray:
        squeezed_mm = np.minimum(dermis_mm + (depth_mm - dermis_mm) * squeeze, back_mm)
        return np.where(depth_mm < cut_mm, squeezed_mm, depth_mm - cut_mm + back_mm).astype(np.float32)

    masses = []
    for mass in anatomy.masses:
        y, depth, x = mass.centre_mm
        line = noise.distance_mm(np.array([y, x])).argmin()
        scale = float(squeeze.flat[line])
        length, height, width = (scale * radius for radius in mass.radii_mm)
        centre_mm = (y, float(move(np.asarray(depth)).flat[line]), x)
        loss = mass.loss_db_per_mm / scale
        masses.append(replace(mass, centre_mm=centre_mm, radii_mm=(length, height, width), loss_db_per_mm=loss))
    surfaces = ("boundaries_mm", "fascia_mm", "ligaments_mm", "gland_floor_mm", "rib_top_mm", "pleura_mm")
    moved: dict = {name: move(getattr(anatomy, name)) for name in surfaces}
    return replace(anatomy, masses=tuple(masses), **moved)
