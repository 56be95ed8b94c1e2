"""Coupling lotion between the probe and the skin. All ranges were set by eye."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from shadowlayer.phantom.anatomy import Anatomy, draw_contact
from shadowlayer.phantom.noise import Noise, log_uniform, power, smoothstep
from shadowlayer.phantom.tissue import TissueFrame

# The shares of `varied` seeds, chosen so that training meets each often.
_WEDGE_SHARE = 0.45
_FILM_SHARE = 0.18


def draw_lotion(anatomy: Anatomy, noise: Noise) -> tuple[Anatomy, np.ndarray]:
    """Draw wedges of lotion at the sides, a film of it, both or neither.

    Args:
        anatomy: The breast.
        noise: The source of randomness.

    Returns:
        The breast, whose contact ends where a wedge does, and the depth of its skin in mm, in shape (sweep, lateral).
    """
    uniform = noise.rng.uniform
    skin_mm = np.zeros(anatomy.contact.shape, np.float32)
    if uniform() < _WEDGE_SHARE:
        contact = draw_contact(noise, reach=(1.2, 1.8))
        half_length_mm, half_width_mm = np.maximum(noise.half_mm, 30).tolist()
        edges = (
            (noise.x, half_width_mm),
            (-noise.x, half_width_mm),
            (noise.y, half_length_mm),
            (-noise.y, half_length_mm),
        )
        for (outward_mm, half_mm), chance in zip(edges, (0.75, 0.75, 0.25, 0.25), strict=True):
            if uniform() < chance:
                rounding_mm = uniform(0, 14) * (noise.x**2 + noise.y**2 - outward_mm**2) / 83**2
                inside_mm = uniform(0.75, 1.05) * half_mm - outward_mm - rounding_mm + 3 * noise.map(70)
                wedge_mm = uniform(3, 11)
                share = (1 - inside_mm / uniform(wedge_mm + 5, 32)).clip(0, 1.1)
                skin_mm = np.maximum(skin_mm, wedge_mm * share ** uniform(1.3, 2.3))
                contact = contact * smoothstep(inside_mm / uniform(1, 4) + 1)
        anatomy = replace(anatomy, contact=contact)
    if uniform() < _FILM_SHARE:
        unevenness = uniform(0, 0.15) if uniform() < 0.5 else uniform(0.3, 1.2)
        film_mm = log_uniform(noise.rng, 0.5, 8) * (1 + unevenness * (noise.map(uniform(60, 140)) - 0.5))
        skin_mm = np.maximum(skin_mm, film_mm.clip(0, 8))
    return anatomy, skin_mm.astype(np.float32)


class Lotion:
    """Lowers the tissue in each scan line, and fills the gap with speckled or clear lotion.

    Args:
        skin_mm: The depth of the skin's outer surface, of shape (sweep, lateral).
        noise: The source of randomness.
        depth_mm: The depths of the rows.
    """

    def __init__(self, skin_mm: np.ndarray, noise: Noise, depth_mm: np.ndarray) -> None:
        uniform = noise.rng.uniform
        self._skin_mm = skin_mm
        self._axes_mm = (noise.axes_mm[0], depth_mm, noise.axes_mm[1])
        self._level_db = uniform(-9, 3) if uniform() < 0.6 else uniform(-30, -12)
        self._bubbles = noise.field(uniform(0.8, 2), uniform(0.3, 0.6))
        self._bubble_db = uniform(0.5, 3)
        self._entry_db = uniform(4, 18) + 1.5 * noise.map(8)
        self._entry_mm = uniform(0.2, 0.6)
        self._membrane = power(uniform(-6, 12)) * smoothstep(
            (log_uniform(noise.rng, 0.2, 1.4) - depth_mm[:, None]) / 0.2
        )
        self._slant_loss_db = uniform(0, 12)

    def added_to(self, tissue: TissueFrame, index: int) -> TissueFrame:
        """Put a frame under the lotion.

        Args:
            tissue: A frame with the skin at its top.
            index: The frame's number.

        Returns:
            The frame as the probe sees it.
        """
        sweep_mm, depth_mm, lateral_mm = self._axes_mm
        skin_mm = self._skin_mm[index]
        if not skin_mm.any():
            return tissue
        row_mm = 2 * float(depth_mm[0])
        under_skin_mm = depth_mm[:, None] - skin_mm
        in_lotion = under_skin_mm < 0
        source = (under_skin_mm / row_mm).astype(np.intp).clip(0) * len(skin_mm) + np.arange(len(skin_mm))
        bubbles = self._bubbles.frame(float(sweep_mm[index]), depth_mm, lateral_mm)
        lotion = power(self._level_db + self._bubble_db * bubbles) + self._membrane
        slope = np.abs(np.gradient(skin_mm, lateral_mm)).clip(0, 1.5)
        band_mm = self._entry_mm * (1 + 2 * slope)  # A wide beam meets slanting skin over a range of depths.
        entry = smoothstep(1 - np.abs(under_skin_mm - band_mm) / band_mm) * power(self._entry_db[index])
        scatter = tissue.scatter.take(source)
        # Slanting skin refracts the beam, which blurs what lies under it.
        window = (int(1 / row_mm) | 1, int(2 / (lateral_mm[1] - lateral_mm[0])) | 1)
        scatter += slope.clip(0, 1) * (ndimage.uniform_filter(scatter, window).clip(0) - scatter)
        return TissueFrame(
            scatter=np.where(in_lotion, lotion, scatter + entry * skin_mm.clip(0, 1)),
            absorbed_db=tissue.absorbed_db.take(source)
            + self._slant_loss_db * slope * smoothstep(under_skin_mm / 3 - 1.3),
            shadow_db=tissue.shadow_db.take(source) * ~in_lotion,
            fibroglandular=tissue.fibroglandular.take(source) & ~in_lotion,
            haze=tissue.haze.take(source),
        )
