"""Drawn images that are no breast. They stand in for all that no data set at hand shows."""

import numpy as np
from scipy import ndimage

from shadowlayer.resampling import resize_plane

SIZE = 176
_DEPTH, _LATERAL = np.mgrid[0 : 1 : SIZE * 1j, 0 : 1 : SIZE * 1j].astype(np.float32)

# Every range in this module is set by eye.


def not_ultrasound(rng: np.random.Generator) -> np.ndarray:
    """Draw noise, a section through a body as CT and MRI show it, or overlapping shapes as in a photograph.

    Args:
        rng: The source of randomness.

    Returns:
        Shape (`SIZE`, `SIZE`), in any range.
    """
    kind = rng.choice(["noise", "body", "shapes"], p=[0.25, 0.35, 0.4])
    if kind == "noise":
        return _noise(rng, rng.uniform(0, 2.5, rng.integers(1, 3)) ** 2) + _DEPTH * rng.choice([0, rng.normal(0, 3)])
    clouds = sum(_noise(rng, 2**octave) * 2 ** (octave * rng.uniform(0, 1.2)) for octave in range(4))
    clouds /= np.std(clouds)
    image = rng.uniform(0, 1) + 0.1 * clouds
    for _ in range(rng.integers(2, 40)):
        shape = _ellipse(rng, rng.uniform(0, 1, 2), rng.uniform(0.15, 0.65, 2) ** 2, power=rng.choice([2, 2, 8])) < 1
        image[shape] = rng.uniform(0, 1) + rng.normal(0, 0.06) * clouds[shape]
    if kind == "body":
        outline = _ellipse(rng, rng.normal(0.5, 0.05, 2), rng.uniform(0.3, 0.65, 2))
        image = np.where(
            outline > rng.uniform(0.7, 1), rng.uniform(0.4, 1), 0.4 + rng.uniform(0.2, 0.8) * (image - 0.4)
        )
        image *= outline < 1
    return ndimage.gaussian_filter(image, rng.uniform(0, 1.5)) + rng.uniform(0, 0.25) ** 2 * _noise(rng, 0.5)


def other_ultrasound(rng: np.random.Generator, real: np.ndarray) -> np.ndarray:
    """Draw ultrasound of an even medium, such as a gland or gel, with vessels, bones and wires in it.

    Args:
        rng: The source of randomness.
        real: A `uint8` image of an organ or a breast. It may lend its speckle, and its top few millimetres as a cover.

    Returns:
        Shape (`SIZE`, `SIZE`), in any range.
    """
    tissue = resize_plane(real, (SIZE, SIZE)).astype(np.float32) / 255
    echo = np.full_like(tissue, rng.choice([rng.uniform(0.02, 0.15), rng.uniform(0.2, 0.6)]))
    for _ in range(rng.integers(0, 4)):
        organ = _ellipse(rng, rng.uniform((0.3, 0), (0.8, 1)), rng.uniform(0.15, 0.55, 2))
        echo = np.where(organ < 1, rng.uniform(0.1, 0.65), echo) + rng.uniform(0, 0.4) * _line(organ - 1, 0.04)
    for _ in range(rng.integers(0, 3)):
        vessel = _ellipse(rng, rng.uniform((0.3, 0), (0.8, 1)), rng.uniform(0.04, 0.12) * rng.uniform(0.8, 1.3, 2))
        echo = np.where(vessel < 1, 0.03, echo) + rng.uniform(0, 0.4) * _line(vessel - 1.15, 0.15)
    for _ in range(rng.integers(0, 4)):
        across = (_LATERAL - rng.uniform(0, 1)) / rng.uniform(0.1, 0.55) ** 2
        below = _DEPTH - rng.uniform(0.2, 0.8) - rng.uniform(0, 0.2) * across**2 - rng.normal(0, 0.04) * across
        width = np.exp(-np.minimum(across**4, 30))
        echo *= 1 - rng.uniform(0.5, 1) * width * (below / 0.05).clip(0, 1)
        echo += rng.uniform(0.3, 0.9) * width * _line(below, rng.uniform(0.006, 0.03))
    if rng.random() < 0.5:
        speckle = (tissue - ndimage.gaussian_filter(tissue, 1.2))[::-1]
        speckle /= np.sqrt(ndimage.gaussian_filter(speckle**2, 2.5)) + 1e-3
    else:
        speckle = _noise(rng, rng.uniform((0.3, 0.6), (1, 2.5)))
    image = ndimage.gaussian_filter(echo, rng.uniform(0.6, 2)) * (1 + rng.uniform(0.08, 0.3) * speckle)
    image *= np.exp(-rng.uniform(0, 1.5) * _DEPTH) * (1 + rng.uniform(0, 0.12) * _noise(rng, (4, 10)))
    return (_covered(rng, image, tissue) if rng.random() < 0.7 else image).clip(0, 1)


def rearranged(rng: np.random.Generator, cover: np.ndarray, body: np.ndarray, *, is_breast: bool) -> np.ndarray:
    """Put real tissue, tilted and folded, under real skin. Neither its speckle nor its skin tells it from a breast.

    Args:
        rng: The source of randomness.
        cover: A `uint8` image that lends its top few millimetres.
        body: A `uint8` image that lends the rest.
        is_breast: Whether `body` is a breast, which must be tilted steeply to be one no longer.

    Returns:
        Shape (`SIZE`, `SIZE`), from 0 to 1.
    """
    cover, body = (resize_plane(each, (SIZE, SIZE)).astype(np.float32) / 255 for each in (cover, body))
    across = _LATERAL - rng.uniform(0.2, 0.8)
    slope = (rng.uniform(0.6, 1.5) if is_breast else rng.uniform(0, 0.5)) * rng.choice([-1, 1])
    fold = rng.choice([across, np.hypot(across, 0.1), 2 * across**2])
    zoom = rng.uniform(1, 2) if is_breast else rng.uniform(0.8, 1.3)
    rows = 0.35 + (_DEPTH - 0.5 + slope * fold) / zoom + 0.03 * abs(slope) * _noise(rng, 16)
    columns = 0.5 + across / (1 if is_breast else zoom * rng.uniform(1, 1.5)) + 0.03 * abs(slope) * _noise(rng, 16)
    image = ndimage.map_coordinates(body[SIZE // 12 :], [rows * SIZE, columns * SIZE], order=1, mode="mirror")
    image *= np.exp(-rng.uniform(0, 1.5) * _DEPTH)
    level = cover[: SIZE // 3].mean() / (image[: SIZE // 3].mean() + 1e-3)
    return _covered(rng, image * level * rng.uniform(0.6, 1.1), cover).clip(0, 1)


def _covered(rng: np.random.Generator, image: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """The image under the skin and the first fat of `tissue`."""
    cover_depth = rng.uniform(0.02, 0.2) * (1 + 0.25 * _noise(rng, 25)[0])
    cover = ((cover_depth - _DEPTH) / 0.03).clip(0, 1)
    return cover * tissue + (1 - cover) * image


def _noise(rng: np.random.Generator, blur: float | tuple[float, float] | np.ndarray) -> np.ndarray:
    """Gaussian noise of unit variance, blurred by this many pixels."""
    sigma = np.broadcast_to(blur, 2)
    coarse = np.maximum(1, sigma / 2)
    white = rng.standard_normal(np.ceil(SIZE / coarse).astype(int), np.float32)
    noise = resize_plane(ndimage.gaussian_filter(white, sigma / coarse), (SIZE, SIZE))
    return (noise - noise.mean()) / noise.std()


def _ellipse(rng: np.random.Generator, centre: np.ndarray, radii: np.ndarray, *, power: int = 2) -> np.ndarray:
    """The distance from `centre`, in units that put a tilted ellipse's outline at 1. A high power squares it off."""
    tilt = np.float32(rng.normal(0, 0.5))
    down = _DEPTH - float(centre[0])
    across = _LATERAL - float(centre[1])
    first = np.abs(down * np.cos(tilt) + across * np.sin(tilt)) / float(radii[0])
    second = np.abs(across * np.cos(tilt) - down * np.sin(tilt)) / float(radii[1])
    return (first ** int(power) + second ** int(power)) ** (1 / int(power))


def _line(distance: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-np.minimum((distance / width) ** 2, 30))
