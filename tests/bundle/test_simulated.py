import numpy as np
import pytest

from shadowlayer.inference.grid import ROW_MM
from shadowlayer_monai.data.simulated import simulated_slices
from shadowlayer_monai.transforms.sampling import RandLayerSlice


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return simulated_slices(2, tmp_path_factory.mktemp("cache"))


def test_simulated_gland_lies_between_the_first_two_boundaries(simulated):
    depth_mm = (np.arange(simulated.image.shape[1])[:, None] + 0.5) * simulated.spacing_mm[1]
    first, second, _ = simulated.boundaries_mm[:, :, None]
    gland = (simulated.fibroglandular > 127) & (simulated.contact[:, None] == 1)
    assert gland.any()
    assert ((depth_mm > first - ROW_MM) & (depth_mm < second + ROW_MM))[gland].mean() > 0.99
    assert np.array_equal(np.isnan(simulated.boundaries_mm[0]), simulated.contact == 0)


@pytest.mark.parametrize("kind", ["volume", "strips"])
def test_simulated_slices_are_enough_to_draw_from(simulated, kind):
    draw = RandLayerSlice([], [], {kind: 1, "pictures": 1}, simulated=simulated).set_random_state(0)
    labels = [draw()["label"] for _ in range(8)]
    assert np.mean([label["boundaries"].isfinite().float().mean() for label in labels]) > 0.3


def test_gland_is_taught_only_inside_layer_two(simulated):
    draw = RandLayerSlice([], [], {"volume": 1}, simulated=simulated, volume_gland_weight=0.25).set_random_state(0)
    for label in (draw()["label"] for _ in range(4)):
        rows, columns = np.nonzero(label["fibroglandular_weight"].numpy())
        first, second, _ = label["boundaries"].numpy()[:, columns]
        assert not ((rows + 0.5 < first) | (rows + 0.5 > second)).any()
        assert label["fibroglandular_weight"].max() == 0.25
