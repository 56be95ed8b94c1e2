import numpy as np
import pytest

from shadowlayer.inference.grid import SLICE_SIZE
from shadowlayer_monai.data.cases import Case
from shadowlayer_monai.transforms.appearance import vary_appearance
from shadowlayer_monai.transforms.panoramas import panorama

SPACING_MM = (1.0, 0.1, 0.3)


def picture_with_lines(columns=120):
    """Dark, with a bright line along each of two sloping boundaries. The third is below the picture."""
    slope = np.linspace(0, 1, columns)
    lines_mm = np.array([6 + 3 * slope, 20 - 2 * slope, np.full(columns, np.inf)], "f4")
    depth_mm = (np.arange(300)[:, None] + 0.5) * SPACING_MM[1]
    image = np.where((np.abs(depth_mm - lines_mm[:2, None]) < 0.5).any(axis=0), 255, 30).astype("u1")[None]
    return Case(image, SPACING_MM, lines_mm[:, None], np.ones((1, columns), "f4"), np.zeros_like(image))


@pytest.mark.parametrize("seed", range(10))
def test_the_boundaries_of_a_panorama_stay_on_their_lines(seed):
    piece = panorama(np.random.RandomState(seed), picture_with_lines(), stretch=0.35)
    assert piece.image.shape == (SLICE_SIZE, SLICE_SIZE)
    columns = np.arange(12, SLICE_SIZE - 12)  # Clear of the wedges.
    for line in piece.boundaries[:2, columns]:
        rows = line.astype(int)
        assert (piece.image[rows, columns] > piece.image[rows - 6, columns] + 0.3).all()


def test_a_boundary_below_the_picture_is_unknown_in_its_panorama():
    piece = panorama(np.random.RandomState(0), picture_with_lines(), stretch=0.35)
    assert np.isnan(piece.boundaries[2]).all()
    assert piece.image[-1].min() > 0


@pytest.mark.parametrize("columns", [2, 17, 600])
def test_any_width_of_picture_makes_a_whole_slice_in_any_look(columns):
    rng = np.random.RandomState(columns)
    for _ in range(30):
        piece = panorama(rng, picture_with_lines(columns), stretch=0.35)
        black = piece.image == 0
        vary_appearance(rng, piece)
        assert np.isfinite(piece.image).all()
        assert not piece.image[black].any()
        assert piece.image.any(axis=0).all()
