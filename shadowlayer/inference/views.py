"""Running the network slice by slice in the axial and the sagittal view."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from shadowlayer.core.labels import BOUNDARIES
from shadowlayer.inference import signature
from shadowlayer.inference.grid import ROW_MM, SLICE_SIZE, standardise
from shadowlayer.inference.single_image import hmm_smooth, predict_with_tta
from shadowlayer.progress import Progress, silent

# All set by eye.
_CENTRAL_MASS = 0.4
_FEWEST_SAGITTAL_LINES = 16
_SCOUT_SLICES = 3
_THINNEST_FILM_ROWS = 2

_SLICE_STEP = 3
"""Chosen on phantoms 1400 to 1404, where it is as accurate as a step of 2. A step of 4 is less so."""


@dataclass(frozen=True, eq=False)
class View:
    """What one view says of every scan line. Depths are in rows from the top edge of the working grid.

    Attributes:
        depth: (3, sweep, lateral): the centre of each boundary's distribution.
        spread: Likewise, its standard deviation.
        contact: (sweep, lateral): a probability.
        depth_cdf: (3, sweep, depth, lateral): the probability that a voxel lies beneath each boundary. It is
            large, so it lacks any slices that were skipped: see `frame_of`.
        fibroglandular: (sweep, depth, lateral): a probability. It lacks those slices too.
        skin: (sweep, lateral): the depth of the skin's surface. It is 0 from a network that does not find it.
        implant: (sweep, lateral): the probability of one under the third boundary. Likewise.
    """

    depth: np.ndarray
    spread: np.ndarray
    contact: np.ndarray
    depth_cdf: np.ndarray
    fibroglandular: np.ndarray
    skin: np.ndarray | float = 0.0
    implant: np.ndarray | float = 0.0

    def frame_of(self, volumes: np.ndarray, index: int) -> np.ndarray:
        """Give `depth_cdf` or `fibroglandular` in one frame, whether or not its slices were read.

        Args:
            volumes: One of those two, (..., sweep, depth, lateral).
            index: Of the frame.

        Returns:
            (..., depth, lateral).
        """
        frames, lines = self.contact.shape
        return _filled(np.ascontiguousarray(_filled(volumes, frames, axis=-3, only=index)), lines, axis=-1)

    def transposed(self) -> "View":
        """Swap the sweep and the lateral axis.

        Returns:
            A new view, with those two axes swapped in every array.
        """
        return View(
            depth=self.depth.swapaxes(1, 2),
            spread=self.spread.swapaxes(1, 2),
            contact=self.contact.T,
            depth_cdf=self.depth_cdf.swapaxes(1, 3),
            fibroglandular=self.fibroglandular.T,
            skin=np.transpose(self.skin),
            implant=np.transpose(self.implant),
        )


def read_views(
    image: np.ndarray, predict: signature.Predict, *, threads: int = 1, progress: Progress = silent
) -> list[View]:
    """Apply a layer network to the slices of a working image.

    Where there are two views, each reads every third slice, and the slices between are interpolated. Each view is
    sharp along the axis that the other interpolates.

    Args:
        image: `uint8`, (sweep, depth, lateral).
        predict: The network.
        threads: How many slices to run at once.
        progress: Is told the share of each view that is done.

    Returns:
        The axial view and the sagittal one. A 2D image or a very short sweep has only the first.
    """
    margin = int(image.any(axis=(0, 2)).argmax())
    if (film := _film_rows(image, predict, margin)) > margin + _THINNEST_FILM_ROWS:
        # The network then sees the same tissue, at the same brightness, however much gel lay over it.
        margin = film
        image = np.pad(standardise(image[:, margin:], row_mm=ROW_MM), ((0, 0), (margin, 0), (0, 0)))
    predict = partial(_predict_padded, predict=predict, margin=margin)
    if len(image) == 1:
        view = _read_view(image, partial(predict_with_tta, predict=predict), progress=progress)
        # The spread stays the network's own: a line that is unbroken may still be the wrong one.
        view.depth[:, 0] = centre_and_spread(hmm_smooth(view.depth_cdf[:, 0], view.contact[0]))[0]
        return [view]
    if len(image) < _FEWEST_SAGITTAL_LINES:
        return [_read_view(image, predict, threads=threads, progress=progress)]
    read = partial(_read_view, predict=predict, step=_SLICE_STEP, threads=threads, progress=progress)
    return [read(image), read(image.T, title="Sagittal slices").transposed()]


def mean_fibroglandular(views: Sequence[View], index: int) -> np.ndarray:
    """Average the views' probabilities of fibroglandular tissue in one frame.

    Args:
        views: One or two.
        index: Of the frame.

    Returns:
        (depth, lateral).
    """
    return np.mean([view.frame_of(view.fibroglandular, index) for view in views], axis=0)


def _film_rows(image: np.ndarray, predict: signature.Predict, margin: int) -> int:
    """How many rows lie above the skin nearly everywhere, judged on a few axial slices."""
    places = np.unique(np.linspace(0, len(image), _SCOUT_SLICES + 2)[1:-1].astype(int))
    scout = _read_view(image[places], partial(_predict_padded, predict=predict, margin=margin))
    skin = np.asarray(scout.skin)[scout.contact > 0.5]
    film = round(np.percentile(skin, 10)) if skin.size else 0
    return film if film < image.shape[1] / 2 else 0


def _read_view(
    stack: np.ndarray,
    predict: signature.Predict,
    *,
    step: int = 1,
    threads: int = 1,
    progress: Progress = silent,
    title: str = "Axial slices",
) -> View:
    """One slice at a time stays in the cache, and is fastest."""
    indices = _spread_over(len(stack), -(-(len(stack) - 1) // step) + 1)
    maps = (len(indices), stack.shape[2])
    depth, spread = np.empty((2, BOUNDARIES, *maps), np.float32)
    contact, skin, implant = np.zeros((3, *maps), np.float32)
    depth_cdf = np.empty((BOUNDARIES, len(indices), *stack.shape[1:]), np.float32)
    fibroglandular = np.empty((len(indices), *stack.shape[1:]), np.float32)

    def read_slice(number: int, index: int) -> None:
        (pred,) = predict(stack[index, None])
        cdf = depth_cdf[:, number]
        cdf[2] = pred[4]
        np.add(cdf[2], pred[3], out=cdf[1])
        np.add(cdf[1], pred[2], out=cdf[0])
        depth[:, number], spread[:, number] = centre_and_spread(cdf)
        contact[number] = 1 - pred[signature.NO_CONTACT].mean(axis=0)
        fibroglandular[number] = pred[signature.FIBROGLANDULAR]
        if len(pred) > signature.IMPLANT:
            skin[number] = _centre(pred[signature.BENEATH_SKIN])
            implant[number] = pred[signature.IMPLANT, -1]

    with ThreadPoolExecutor(threads) as pool:
        for done, _ in enumerate(pool.map(read_slice, range(len(indices)), indices), start=1):
            progress(title, done / len(indices))
    filled = partial(_filled, length=len(stack), axis=-2)
    return View(
        filled(depth), filled(spread), filled(contact), depth_cdf, fibroglandular, filled(skin), filled(implant)
    )


def _spread_over(length: int, count: int) -> list[int]:
    """The indices of the slices that are read: evenly spread, from the first to the last."""
    return np.rint(np.linspace(0, length - 1, count)).astype(int).tolist()


@cache
def _neighbours(length: int, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each slice: the numbers of the read ones before and after it, and the weight of the second."""
    position = np.interp(np.arange(length), _spread_over(length, count), np.arange(count))
    return position.astype(int), np.ceil(position).astype(int), (position % 1).astype(np.float32)


def _filled(read: np.ndarray, length: int, axis: int, only: int | slice = slice(None)) -> np.ndarray:
    """Interpolate between the slices that were read, or give `only` one index. `axis` counts from the end."""
    leading: Any = (slice(None),) * (axis % read.ndim)
    if read.shape[axis] == length:
        return read[*leading, only]
    before, after, weight = (each[only] for each in _neighbours(length, read.shape[axis]))
    first, second = read[*leading, before], read[*leading, after]
    return first + (second - first) * np.reshape(weight, (*weight.shape, *(1,) * (-axis - 1)))


def _predict_padded(slices: np.ndarray, predict: signature.Predict, margin: int) -> np.ndarray:
    """Show `uint8` slices to the network as in training: less the `margin` above the skin, and padded with black."""
    slices = slices[:, margin:]
    count, rows, lines = slices.shape
    height, width = (size + -size % signature.SIZE_MULTIPLE for size in (max(rows, SLICE_SIZE), lines))
    left = (width - lines) // 2
    window = np.s_[:, :, :rows, left : left + lines]
    padded = np.zeros((count, 1, height, width), np.float32)
    padded[window] = slices[:, None] / np.float32(255)
    pred = predict(padded)[window]
    if margin:
        pred = np.pad(pred, ((0, 0), (0, 0), (margin, 0), (0, 0)), mode="edge")
        pred[:, signature.BENEATH_SKIN : signature.IMPLANT, :margin] = 0
    return pred


def centre_and_spread(depth_cdf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Summarise distributions of depth.

    The centre is the mean of the middle 40% of the mass: finer than a row, and deaf to a weak second line.
    The spread is sqrt(pi) * sum(F (1 - F)), which is the standard deviation for a normal distribution.

    Args:
        depth_cdf: Cumulative distributions F, (..., rows, lines).

    Returns:
        The centre and the spread in rows, each (..., lines).
    """
    return _centre(depth_cdf), np.pi**0.5 * (depth_cdf * (1 - depth_cdf)).sum(axis=-2).clip(0)


def _centre(depth_cdf: np.ndarray) -> np.ndarray:
    return np.clip(0.5 + (0.5 - depth_cdf) / _CENTRAL_MASS, 0, 1).sum(axis=-2)
