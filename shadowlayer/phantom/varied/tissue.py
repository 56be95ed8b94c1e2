"""The textures of `varied` breasts. All levels were set by eye, beside real whole-breast and hand-held images."""

import numpy as np
from scipy import ndimage

from shadowlayer.phantom.anatomy import Anatomy
from shadowlayer.phantom.noise import Field, Noise, log_uniform, power, smoothstep
from shadowlayer.phantom.presets import ScannerPreset
from shadowlayer.phantom.tissue import TissueFrame, mass_radius
from shadowlayer.phantom.varied.septa import Lobules, WornSheets


class VariedTissue:
    """Fills an `Anatomy` with coarse, lobulated fat, a gland, striped muscle and a hazy chest wall.

    Args:
        anatomy: The breast.
        noise: The source of randomness.
        depth_mm: The depths of the rows.
        preset: Shifts the levels.
    """

    def __init__(self, anatomy: Anatomy, noise: Noise, depth_mm: np.ndarray, preset: ScannerPreset) -> None:
        rng = noise.rng
        uniform = rng.uniform
        self.anatomy = anatomy
        self.sweep_mm, self.lateral_mm = noise.axes_mm
        self.depth_mm = depth_mm
        self.row_mm = 2 * float(depth_mm[0])
        self.line_mm = float(self.lateral_mm[1] - self.lateral_mm[0])
        self.floor_mm = np.minimum(anatomy.boundaries_mm[1], anatomy.implant_mm)
        self.mean_floor_mm = round(float(self.floor_mm.mean()))

        self.bend = noise.field(uniform(8, 16), uniform(4, 7))
        self.patches = noise.field(uniform(8, 25), uniform(3, 9))
        self.mottle = noise.field(uniform(1.6, 4), uniform(0.7, 1.5))
        self.streaks = noise.field(log_uniform(rng, 1.5, 7), uniform(0.35, 0.6))
        self.grain = noise.field(uniform(0.7, 1.5), uniform(0.25, 0.5))
        self.blotches = noise.field(uniform(1.1, 2.2), uniform(0.4, 0.8))
        self.ripples = noise.field(uniform(2.5, 6), uniform(1.5, 4))
        self.islands = noise.field(uniform(6, 18), uniform(2, 5))
        self.fibres = noise.field(log_uniform(rng, 2.5, 14), uniform(0.35, 0.75))

        self.skin_db = uniform(3, 10)
        self.fat_grain_db = uniform(0.7, 2.4)
        self.fat_streak_db = uniform(3, 8)
        self.fat_calm = uniform(0.8, 2.0)
        self.deep_fat_db = uniform(-2, 3)
        self.beading_db = uniform(1.3, 3.3)
        self.blotch_db = uniform(0.9, 3.2)
        self.ripple_mm = uniform(0.05, 0.3)
        self.patch_db = uniform(0.4, 1.6)

        self.gland_db = uniform(6, 12) + preset.gland_db + uniform(0, 1.2) * noise.map(40)
        self.gland_streak_db = log_uniform(rng, 0.4, 2.8)
        self.gland_mottle_db = log_uniform(rng, 0.6, 3)
        self.duct_db = uniform(3, 12)
        self.duct_rarity = uniform(0.5, 2)
        self.gland_loss_db_per_mm = uniform(0, 0.4)

        self.muscle_db = uniform(-3, 6) + preset.muscle_db + uniform(0.3, 1.8) * noise.map(50)
        self.stripe_db = uniform(2, 5)
        self.fibre_slant_mm = uniform(-0.22, 0.22) * noise.x + uniform(0.3, 2) * noise.map(60)
        self.deep_muscle_db = uniform(-7, 1)
        self.deep_muscle_share = uniform(0.4, 1.1) + 0.15 * noise.map(50)

        self.wall_db = uniform(-7, 1)
        self.cartilage_db = uniform(-9, 3)
        self.rib_loss_db = uniform(2, 13) * np.exp(0.4 * noise.map(40))
        self.haze_db = uniform(-5, 4) + uniform(0.8, 2.5) * noise.map(18) + uniform(0, 1) * noise.map(5)
        self.haze_fade_db_per_mm = uniform(0.4, 1.3)
        self.lung_speckle_db = uniform(-11, -1)
        self.haze_onset_mm = log_uniform(rng, 1, 7)

        self.mass_unevenness = uniform(0.7, 2.5)
        self.halo_db = max(0, uniform(-5, 7))
        self.nipple_loss_db = uniform(4, 22) * (1 + uniform(0, 0.5) * noise.map(3)).clip(0) * anatomy.nipple
        at_peak = np.exp(-np.abs(anatomy.boundaries_mm[0] - anatomy.ligaments_mm[0]) / 0.7)
        self.peak_loss_db = uniform(0, 7) * at_peak * np.clip(noise.map(14) + 0.3, 0, 2)
        self.bubble_loss_db = max(0, uniform(-9, 5)) * (noise.map(uniform(1.5, 4)) - 1).clip(0, 1.5)
        self.refraction_db = uniform(0.3, 1.4) * (noise.map(14) + 0.5 * noise.map(4))
        z = depth_mm[:, None]
        self.depth_loss_db = uniform(-0.08, 0.16) * z + uniform(-2, 4) * np.exp(-z / uniform(3, 10))
        self.depth_loss_db += uniform(0, 7) * (2.2 * z / float(depth_mm[-1]) - 1.2).clip(0) ** 1.5
        # Towards the probe's ends and with depth, fewer angles overlap, so the image is dimmer and softer.
        self.side = smoothstep((np.abs(noise.x) - float(noise.half_mm[1]) + 3 * noise.map(40)) / uniform(7, 20) + 0.8)
        near_air = ndimage.gaussian_filter1d(1 - anatomy.contact, uniform(2, 9) / self.line_mm, axis=1)
        self.side = np.maximum(self.side, (2 * near_air).clip(0, 1))
        self.side_loss_db = uniform(1, 15)
        self.wall_blur = uniform(0.3, 1)
        self.deep_blur = uniform(0, 1) * smoothstep(z / float(depth_mm[-1]) * 3 - 1.9)
        self.sheets = WornSheets(anatomy, noise, depth_mm, preset)
        self.lobules = Lobules(noise, depth_mm, self.floor_mm)

    def frame(self, index: int) -> TissueFrame:
        """Return the tissue of a frame.

        Args:
            index: The frame's number along the sweep, from 0.

        Returns:
            Its acoustic properties, each of shape (depth, lateral).
        """
        anatomy = self.anatomy
        y = float(self.sweep_mm[index])
        z = self.depth_mm[:, None]

        def at(values: np.ndarray) -> np.ndarray:
            return values[index].astype(np.float32)

        def under(surface_mm: np.ndarray, edge_mm: float = 0.4) -> np.ndarray:
            return ((z - (surface_mm - edge_mm / 2)) / edge_mm).clip(0, 1)

        def sample(field: Field, depth_mm: np.ndarray = self.depth_mm) -> np.ndarray:
            return field.frame(y, depth_mm, self.lateral_mm)

        first, second, third = anatomy.boundaries_mm[:, index]
        floor = at(self.floor_mm)
        bend = sample(self.bend)
        patches = sample(self.patches)
        mottle = sample(self.mottle)
        grain = sample(self.grain)
        blotches = sample(self.blotches)
        share = (z / floor).clip(0, 1)
        streaks = sample(self.streaks, z + 0.5 * bend - share * (floor - self.mean_floor_mm))
        in_chest = under(second)
        below_skin = under(at(anatomy.dermis_mm))

        # Levels are in dB against plain fat. Each tissue in turn is painted over those before it.
        lobule_db, walls = self.lobules.frame(index, bend, patches)
        specks = (0.75 * (streaks + blotches) + 0.3 * patches - self.fat_calm).clip(0, 1.6)
        level = lobule_db + self.fat_grain_db * grain + self.fat_streak_db * specks + self.deep_fat_db * share - 1.5

        # Fat islands spare the gland's top, so that boundary 1 is always the top of some gland.
        solid = sample(self.islands, z + bend) + 0.3 * mottle + 0.2 * streaks + at(anatomy.gland_bias)
        solid += 2.5 * (1 - (z - first) / 2.2).clip(0, 1)
        gland = (1.5 * solid + 0.5).clip(0, 1) * (under(first) - under(at(anatomy.gland_floor_mm))).clip(0)
        ducts = (-mottle - 0.3 * streaks - self.duct_rarity).clip(0, 1)
        gland_db = self.gland_mottle_db * mottle.clip(None, 1) + self.gland_streak_db * streaks - self.duct_db * ducts
        level += gland * (at(self.gland_db) + gland_db + 0.6 * grain - level)

        fibres = sample(self.fibres, z - 0.8 * second + 0.2 * bend + at(self.fibre_slant_mm))
        muscle_db = at(self.muscle_db) + self.stripe_db * fibres.clip(-1.2, 1.8) + 0.8 * (mottle + streaks + grain)
        muscle_db += self.deep_muscle_db * under(
            second + np.maximum(at(self.deep_muscle_share) * (third - second), 3), 1
        )
        level += in_chest * (muscle_db - level)
        level += under(third) * (self.wall_db + 0.7 * self.stripe_db * fibres + mottle - level)

        rib = at(anatomy.rib)
        rib_top = at(anatomy.rib_top_mm)
        in_rib = rib * under(rib_top + 0.4 * self.haze_onset_mm, self.haze_onset_mm)
        in_lung = under(at(anatomy.pleura_mm), 0.5 * self.haze_onset_mm)
        hazy = np.maximum(in_rib, in_lung)
        haze_top = at(anatomy.pleura_mm) + rib * (rib_top - at(anatomy.pleura_mm))
        haze_db = at(self.haze_db) - self.haze_fade_db_per_mm * (z - haze_top).clip(0)
        level += hazy * (haze_db + self.lung_speckle_db + 1.5 * fibres - level)

        level += self.patch_db * patches + self.blotch_db * blotches * (1 - 0.4 * gland)
        level += (1 - below_skin) * (self.skin_db + 0.4 * grain - level)
        level -= 6 * at(anatomy.nipple) * (1 - under(first, 3))

        in_breast = below_skin - in_chest
        lines = walls * in_breast * (1 - gland) + self.sheets.reflections(index)
        scatter = power(level) + lines * power(
            self.beading_db * (blotches + mottle + 0.5 * patches).clip(None, 1.5) - 1
        )
        # Uneven speed of sound moves each echo a little up or down. The skin stays straight.
        shown_mm = z + self.ripple_mm * (z / 2 - 1).clip(0, 1) * sample(self.ripples)
        scatter = np.take_along_axis(scatter, (shown_mm / self.row_mm).astype(np.intp).clip(0, len(z) - 1), axis=0)

        shadow_db = at(self.rib_loss_db) * rib * under(rib_top + 5, 9)
        shadow_db += at(self.peak_loss_db) * under(first, 4) + at(self.nipple_loss_db) * (z / 10).clip(0, 1)

        for mass in anatomy.masses:
            length, height, width = mass.radii_mm
            if abs(y - mass.centre_mm[0]) < 1.2 * length:
                left, right = np.searchsorted(self.lateral_mm - mass.centre_mm[2], (-2 * width, 2 * width))
                near = np.s_[:, left:right]
                radius = mass_radius(mass, y, z, self.lateral_mm[left:right])
                radius -= self.mass_unevenness * (0.08 * bend[near] + 0.035 * mottle[near])
                inside = smoothstep((1 - radius) * max(height, 2) * 1.5) * in_breast[near]
                scatter[near] *= power(self.halo_db * smoothstep((1.25 - radius) * 5) * in_breast[near])
                echo = power(mass.echo_db + self.mass_unevenness * 1.5 * mottle[near] + 1.5 * grain[near])
                scatter[near] *= (echo / scatter[near]) ** inside
                gland[near] *= 1 - inside
                shadow_db[near] += mass.loss_db_per_mm * self.row_mm * np.cumsum(inside, axis=0)

        side = at(self.side)
        blurred = ndimage.uniform_filter(scatter, (int(0.5 / self.row_mm) | 1, int(3 / self.line_mm) | 1))
        blur = np.maximum(np.maximum(self.deep_blur, 0.8 * side), self.wall_blur * under(third + 1, 4))
        scatter += blur * (blurred.clip(0) - scatter)
        absorbed_db = self.depth_loss_db + self.gland_loss_db_per_mm * self.row_mm * np.cumsum(gland, axis=0)
        absorbed_db += (at(self.refraction_db) + self.side_loss_db * side) * np.minimum(z / 12 + 0.1, 1.2)
        absorbed_db += at(self.bubble_loss_db)
        haze = hazy * power(haze_db + 0.5 * patches + self.cartilage_db * in_rib * (1 - in_lung))
        return TissueFrame(scatter, absorbed_db, shadow_db, gland > 0.5, haze)
