"""What the beam meets in one frame: how strongly each voxel scatters, and how much it absorbs."""

from dataclasses import dataclass

import numpy as np

from shadowlayer.phantom.anatomy import Anatomy
from shadowlayer.phantom.clutter import Clutter
from shadowlayer.phantom.looks import Look
from shadowlayer.phantom.noise import Noise, power, smoothstep
from shadowlayer.phantom.sheets import Sheets


@dataclass(frozen=True, eq=False)
class TissueFrame:
    """All of shape (depth, lateral).

    Attributes:
        scatter: Backscattered power, with plain fat at 1.
        absorbed_db: Ordinary attenuation down to each voxel, less what the scanner's depth gain makes up.
        shadow_db: Further loss behind ribs, masses, ligaments and the nipple. Negative behind fluid.
    """

    scatter: np.ndarray
    absorbed_db: np.ndarray
    shadow_db: np.ndarray
    fibroglandular: np.ndarray


class Tissue:
    """Fills an `Anatomy` with texture."""

    def __init__(
        self,
        rng: np.random.Generator,
        noise: Noise,
        anatomy: Anatomy,
        axes_mm: tuple[np.ndarray, np.ndarray, np.ndarray],
        look: Look,
    ) -> None:
        uniform = rng.uniform
        self.anatomy = anatomy
        self.sweep_mm, self.depth_mm, self.lateral_mm = axes_mm
        self.row_mm = 2 * float(self.depth_mm[0])
        self.skin_db = uniform(4, 11)
        self.gland_db, self.muscle_db = uniform(4, 12) + look.gland_db, uniform(-6, 9) + look.muscle_db
        self.fat_streak_db, self.gland_mottle_db, self.muscle_stripe_db = (
            uniform(4, 9),
            uniform(2.5, 5),
            uniform(2.5, 5.5),
        )
        self.gland_loss, self.rib_loss_db, self.lung_db = uniform(0.0, 0.35), uniform(5, 24), uniform(-8, 4)
        self.nipple_loss_db, self.depth_loss = uniform(4, 22), uniform(-0.05, 0.22)
        self.bend = noise.field(uniform(9, 16), 6)
        self.patches = noise.field(uniform(8, 16), uniform(3, 6))
        self.islands = noise.field(uniform(7, 16), uniform(2, 4.5))
        self.mottle = noise.field(uniform(1.5, 3.5), uniform(0.6, 1.1))
        self.streaks = noise.field(uniform(3, 7), uniform(0.35, 0.55))
        self.fibres = noise.field(np.exp(uniform(1, 2.8)), uniform(0.4, 0.7))
        self.grain, self.grain_db = noise.field(uniform(1, 1.8), uniform(0.25, 0.4)), uniform(0.7, 1.8)
        self.fat_calm = uniform(0.8, 1.5)
        self.fibre_tilt = uniform(-0.08, 0.08)
        self.lung_fade, self.mass_unevenness, self.halo_db = 0.7, 1.0, 0.0
        self.sheets = Sheets(rng, noise, anatomy, axes_mm, look)
        at_peak = np.exp(-(anatomy.boundaries_mm[0] - anatomy.ligaments_mm[0]).clip(0) / 0.7)
        self.peak_loss_db = (uniform(0, 6) * at_peak * np.clip(noise.map(14) + 0.3, 0, 2)).astype(np.float32)
        self.refraction_db = (uniform(0.5, 1.8) * (noise.map(12) + 0.7 * noise.map(3.5))).astype(np.float32)
        self.clutter = Clutter(rng, noise) if look.is_untidy else None
        if look.is_untidy:
            self.peak_loss_db *= uniform(0.5, 2.5)
            self.depth_loss += uniform(-0.05, 0.15)
            self.muscle_stripe_db *= uniform(0.4, 1.1)
            self.rib_loss_db *= uniform(0.4, 1)
            self.lung_db, self.lung_fade = uniform(-8, 9), uniform(0, 0.7)
            self.mass_unevenness, self.halo_db = uniform(0.7, 2.5), max(0, uniform(-5, 7))
            self.fat_calm += uniform(0, 1.2)
            self.gland_mottle_db *= uniform(0.9, 1.4)
        self.wall_db: float = uniform(-6, 2) if look.is_rough else -4
        self.cartilage_db: float = uniform(-14, 2) if look.is_rough else 0

    def frame(self, index: int) -> TissueFrame:
        anatomy, y, x = self.anatomy, float(self.sweep_mm[index]), self.lateral_mm
        z = self.depth_mm[:, None]
        first, second, _ = anatomy.boundaries_mm[:, index]

        def under(surface_mm: np.ndarray, edge_mm: float = 0.25) -> np.ndarray:
            return smoothstep((z - surface_mm[index].astype(np.float32)) / edge_mm)

        bend = self.bend.frame(y, self.depth_mm, x)
        patches = self.patches.frame(y, self.depth_mm, x)
        bent_mm = z + 0.55 * bend - (z / second).clip(0, 1) * (second - second.min())
        mottle, streaks = self.mottle.frame(y, bent_mm, x), self.streaks.frame(y, bent_mm, x)
        in_muscle = under(anatomy.boundaries_mm[1])
        islands = (
            self.islands.frame(y, bent_mm, x)
            + 0.3 * mottle
            + 0.25 * streaks
            + anatomy.gland_bias[index].astype(np.float32)
        )
        cap = 1.3 * np.exp(-np.abs(z - first) / 1.5)
        gland = smoothstep((islands + cap) * 2) * under(anatomy.boundaries_mm[0]) * (1 - under(anatomy.gland_floor_mm))

        in_layer_two = under(anatomy.boundaries_mm[0]) - in_muscle
        grain = self.grain.frame(y, bent_mm, x)
        septa = (streaks + 0.3 * patches + 0.25 * grain + 0.5 * in_layer_two - self.fat_calm).clip(0, 1.8)
        level = 0.9 * patches + 0.6 * mottle + self.fat_streak_db * septa - 1
        level += gland * (
            self.gland_db + self.gland_mottle_db * (0.8 * mottle.clip(None, 1) + 0.5 * streaks) + 1.4 * patches - level
        )
        fibres = self.fibres.frame(y, z - second + 0.15 * bend + self.fibre_tilt * x, x)
        level += in_muscle * (
            self.muscle_db + self.muscle_stripe_db * fibres + 1.3 * (mottle + patches + streaks) - level
        )
        level += self.wall_db * under(anatomy.boundaries_mm[2])
        rib = anatomy.rib[index].astype(np.float32)
        level += under(anatomy.pleura_mm) * (
            self.lung_db + 1.5 * fibres + patches - self.lung_fade * (z - anatomy.pleura_mm[index]) - level
        )
        if self.cartilage_db:
            level += self.cartilage_db * rib * under(anatomy.rib_top_mm + 0.9)
        level += (1 - under(anatomy.skin_mm)) * (self.skin_db + 0.5 * mottle - level)

        shadow_db = self.rib_loss_db * rib * under(anatomy.rib_top_mm + 1.3, 1.0)
        shadow_db += self.peak_loss_db[index] * under(anatomy.boundaries_mm[0], 2.0)
        shadow_db += self.nipple_loss_db * anatomy.nipple[index].astype(np.float32) * smoothstep((z - 5) / 5)
        lines = self.sheets.reflections(index)
        if self.clutter:
            lung = under(anatomy.pleura_mm)
            level += self.clutter.level_db(y, bent_mm, x, gland=gland, inner=in_layer_two, lung=lung)
            fat = under(anatomy.skin_mm) - in_muscle - gland
            deep = under(anatomy.boundaries_mm[0]) - lung
            lines += self.clutter.lines(y, bent_mm, x, fat=fat.clip(0), deep=deep)
        scatter = (power(level) + lines) * power(self.grain_db * grain)
        scatter = self.clutter.rippled(scatter, y, self.depth_mm, x) if self.clutter else scatter
        for mass in anatomy.masses:
            (centre_y, centre_z, centre_x), (length, height, width) = mass.centre_mm, mass.radii_mm
            if abs(y - centre_y) < 1.4 * length:
                radius = np.sqrt(
                    ((y - centre_y) / length) ** 2 + ((z - centre_z) / height) ** 2 + ((x - centre_x) / width) ** 2
                )
                lobes = self.mass_unevenness * (0.09 * bend + 0.04 * mottle)
                inside = smoothstep((1 - radius + lobes) * height * 1.5) * in_layer_two
                if self.halo_db:
                    scatter *= power(self.halo_db * smoothstep((1.3 - radius + 0.1 * bend) * 5) * in_layer_two)
                scatter *= (power(mass.echo_db + self.mass_unevenness * 2 * mottle + 1.5 * grain) / scatter) ** inside
                gland *= 1 - inside
                shadow_db += mass.loss_db_per_mm * self.row_mm * np.cumsum(inside, axis=0)
        absorbed_db = self.depth_loss * z + self.gland_loss * self.row_mm * np.cumsum(gland, axis=0)
        absorbed_db += self.refraction_db[index] * np.minimum(z / 15, 1.3)
        if self.clutter:
            absorbed_db += self.clutter.near_loss_db(y, self.depth_mm, x)
        return TissueFrame(scatter, absorbed_db, shadow_db, gland > 0.5)
