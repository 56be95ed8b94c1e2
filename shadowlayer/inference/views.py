"""Running the network slice by slice in the axial and the sagittal view."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from shadowlayer.core.labels import BOUNDARIES
from shadowlayer.inference import signature
from shadowlayer.inference.grid import SLICE_SIZE
from shadowlayer.inference.single_image import hmm_smooth, predict_with_tta
from shadowlayer.progress import Progress, silent

_CENTRAL_MASS = 0.4
_FEWEST_SAGITTAL_COLUMNS = 16


@dataclass(frozen=True, eq=False)
class View:
    """What one view says of every column. Depths are in rows from the top edge of the working grid.

    Attributes:
        depth, spread: The centre and the standard deviation of each depth distribution; (3, sweep, lateral).
        contact: A probability; (sweep, lateral).
        beneath: The probability that a voxel lies beneath each boundary; (3, sweep, depth, lateral).
        fibroglandular: A probability; (sweep, depth, lateral).
    """

    depth: np.ndarray
    spread: np.ndarray
    contact: np.ndarray
    beneath: np.ndarray
    fibroglandular: np.ndarray

    def transposed(self) -> "View":
        return View(
            self.depth.swapaxes(1, 2),
            self.spread.swapaxes(1, 2),
            self.contact.T,
            self.beneath.swapaxes(1, 3),
            self.fibroglandular.T,
        )


def read_views(
    image: np.ndarray, predict: signature.Predict, *, threads: int = 1, progress: Progress = silent
) -> list[View]:
    """The axial and sagittal views of a working image. A picture or a very short sweep has only the axial one."""
    stacks = [image, image.T] if len(image) >= _FEWEST_SAGITTAL_COLUMNS else [image]
    margin = int(image.any(axis=(0, 2)).argmax())
    predict_any = partial(_predict_padded, predict=predict, margin=margin)
    if len(image) == 1:
        predict_any = partial(predict_with_tta, predict=predict_any)
    views = []
    with ThreadPoolExecutor(threads) as pool:
        for name, stack in zip(("Axial slices", "Sagittal slices"), stacks, strict=False):
            view = _empty_view(*stack.shape)
            for done in _fill(view, np.ascontiguousarray(stack), predict_any, pool):
                progress(name, done)
            views.append(view)
    if len(image) == 1:
        # The spread stays the network's own: a line that is unbroken may still be the wrong one.
        view.depth[:, 0] = centre_and_spread(hmm_smooth(view.beneath[:, 0], view.contact[0]))[0]
    return [views[0], *(view.transposed() for view in views[1:])]


def _empty_view(slices: int, rows: int, columns: int) -> View:
    maps, voxels = (slices, columns), (slices, rows, columns)
    shapes = [(BOUNDARIES, *maps), (BOUNDARIES, *maps), maps, (BOUNDARIES, *voxels), voxels]
    return View(*(np.empty(shape, np.float32) for shape in shapes))


def _fill(
    view: View, stack: np.ndarray, predict: Callable[[np.ndarray], np.ndarray], pool: ThreadPoolExecutor
) -> Iterator[float]:
    """Fill `view`, yielding the share that is done. One slice at a time stays in the cache, and is fastest."""

    def fill_slice(index: int) -> float:
        batch = slice(index, index + 1)
        pred = predict(stack[batch])
        beneath = view.beneath[:, batch]
        beneath[2] = pred[:, 4]
        np.add(beneath[2], pred[:, 3], out=beneath[1])
        np.add(beneath[1], pred[:, 2], out=beneath[0])
        view.depth[:, batch], view.spread[:, batch] = centre_and_spread(beneath)
        view.contact[batch] = 1 - pred[:, signature.NO_CONTACT].mean(axis=1)
        view.fibroglandular[batch] = pred[:, signature.FIBROGLANDULAR]
        return batch.stop / len(stack)

    return pool.map(fill_slice, range(len(stack)))


def _predict_padded(slices: np.ndarray, predict: signature.Predict, margin: int) -> np.ndarray:
    """Show `uint8` slices to the network as in training: less the black `margin` above the skin, padded with black."""
    slices = slices[:, margin:]
    count, rows, columns = slices.shape
    height, width = (n + -n % signature.SIZE_MULTIPLE for n in (max(rows, SLICE_SIZE), columns))
    left = (width - columns) // 2
    window = np.s_[:, :, :rows, left : left + columns]
    padded = np.zeros((count, 1, height, width), np.float32)
    padded[window] = slices[:, None] / np.float32(255)
    pred = predict(padded)[window]
    return np.pad(pred, ((0, 0), (0, 0), (margin, 0), (0, 0)), mode="edge") if margin else pred


def centre_and_spread(beneath: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Summarise cumulative distributions F that run down the last axis but one. Both results are in rows.

    The centre is the mean of the middle 40% of the mass: finer than a row, and deaf to a weak second line.
    The spread is sqrt(pi) * sum(F (1 - F)), which is the standard deviation for a normal distribution.
    """
    above = np.clip(0.5 + (0.5 - beneath) / _CENTRAL_MASS, 0, 1)
    return above.sum(axis=-2), np.pi**0.5 * (beneath * (1 - beneath)).sum(axis=-2).clip(0)
