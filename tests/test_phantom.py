import numpy as np
import pytest

from shadowlayer.phantom import make_phantom

COARSE = (12, 120, 100)


def test_a_seed_decides_everything():
    first, again, other = (make_phantom(seed, shape=COARSE) for seed in (1, 1, 2))
    assert np.array_equal(first.scan.voxels, again.scan.voxels)
    assert not np.array_equal(first.labels, other.labels)


def test_a_seed_is_the_same_breast_on_any_grid():
    coarse, fine = make_phantom(3, shape=COARSE), make_phantom(3, shape=(36, 200, 300))
    assert np.abs(coarse.boundaries_mm - fine.boundaries_mm[:, 1::3, 1::3]).mean() < 0.3
    assert coarse.density_percent == pytest.approx(fine.density_percent, abs=2)


@pytest.mark.parametrize("look", ["plain", "varied", "compounded"])
@pytest.mark.parametrize("seed", range(12))
def test_the_truth_agrees_with_itself_at_any_size(seed, look):
    rng = np.random.default_rng(seed)
    shape = (int(rng.choice([1, 2, 9])), *rng.integers(8, 150, 2).tolist())
    extent_mm = tuple(rng.uniform([1, 20, 20], [170, 60, 180]).tolist())
    phantom = make_phantom(seed, shape=shape, extent_mm=extent_mm, look=look)
    depth_mm = (np.arange(shape[1])[:, None] + 0.5) * phantom.scan.spacing_mm[1]
    assert phantom.scan.voxels.shape == phantom.labels.shape == phantom.transmission.shape == shape
    assert (np.diff(phantom.boundaries_mm, axis=0) >= 0).all()
    for layer, bottom_mm in enumerate(phantom.boundaries_mm, start=1):
        assert (depth_mm <= bottom_mm[:, None] + 1e-4)[phantom.labels == layer].all()
        assert (depth_mm >= bottom_mm[:, None] - 1e-4)[phantom.labels > layer].all()
    assert (phantom.labels[phantom.fibroglandular > 0] == 2).all()
    assert np.array_equal(phantom.labels.any(axis=1) & phantom.contact, phantom.labels.any(axis=1))


def test_the_image_shows_its_truth():
    phantom = make_phantom(5, shape=(40, 200, 200))
    grey, labels, clear = phantom.scan.voxels, phantom.labels, phantom.transmission > 230
    shadowed = (phantom.transmission < 100) & (labels > 0)
    assert (
        grey[clear & (phantom.fibroglandular > 0)].mean()
        > grey[clear & (labels == 2) & (phantom.fibroglandular == 0)].mean() + 10
    )
    assert grey[shadowed & (labels == 3)].mean() < grey[clear & (labels == 3)].mean() - 10
    no_contact = grey.transpose(0, 2, 1)[~phantom.contact & (grey[:, 0] > 0)]
    assert no_contact[:, :8].mean() > no_contact[:, 60:].mean() + 50


@pytest.mark.parametrize("look", ["faint", "filtered", "dated", "compounded"])
def test_a_look_changes_the_image_and_not_the_anatomy(look):
    plain, other = (make_phantom(1, shape=COARSE, look=name) for name in ("plain", look))
    assert np.array_equal(plain.labels, other.labels)
    assert np.abs(plain.scan.voxels.astype(int) - other.scan.voxels).mean() > 3


def test_the_compounded_look_shows_its_truth():
    plain, phantom = (make_phantom(2, shape=(3, 340, 430), look=name) for name in ("plain", "compounded"))
    grey, row_mm = phantom.scan.voxels, phantom.scan.spacing_mm[1]
    frames, columns = np.nonzero(phantom.contact)
    muscle_top = (phantom.boundaries_mm[1][phantom.contact] / row_mm).astype(int)
    offsets = np.arange(-8, 9)
    profile = grey[frames, (muscle_top + offsets[:, None]).clip(0, 339), columns].mean(axis=1)
    assert abs(offsets[profile.argmax()]) <= 1
    deep = phantom.labels == 4
    assert grey[deep & (phantom.transmission < 100)].mean() < grey[deep & (phantom.transmission > 230)].mean() - 10
    plain_umbra, umbra = (((one.transmission[:, -1] < 100) & deep[:, -1]).sum() for one in (plain, phantom))
    assert umbra < 0.95 * plain_umbra
