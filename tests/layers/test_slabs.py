from itertools import permutations

import numpy as np
import pytest

from helpers import read_array
from shadowlayer.core.geometry import FileGrid, Geometry
from shadowlayer.core.slabs import in_pieces, whole


@pytest.mark.parametrize("axes", list(permutations(range(3))))
@pytest.mark.parametrize("seed", range(4))
def test_the_pieces_are_the_whole_map_in_any_axis_order_and_with_any_margin(axes, seed):
    rng = np.random.default_rng(seed)
    before, after = ((*rng.integers(3, size=2).tolist(), int(seed == side)) for side in (2, 3))
    geometry = Geometry(FileGrid.upright((13, 17, 19), (1.0,) * 3), axes, bool(seed % 2), before=before, after=after)
    beams = rng.integers(1, 5, geometry.shape, dtype=np.uint8)
    array = whole(geometry, beams.__getitem__)
    assert np.array_equal(geometry.beam_view(array), beams)
    assert np.count_nonzero(array) == beams.size
    assert np.array_equal(np.concatenate(list(in_pieces(geometry, beams.__getitem__))), array)


def test_saved_maps_hold_the_paint(result, tmp_path):
    labels, excluded = result.labels(), result.excluded_mask()
    labels[3:9, 20:90, 30:50], excluded[7:14, 40:60, 10:70] = 3, 1
    painted = result.painted(labels=labels, excluded=excluded)
    painted.save(tmp_path)
    for name, expected in {
        "layers": labels,
        "fibroglandular": painted.fibroglandular_mask(),
        "excluded": excluded,
    }.items():
        assert np.array_equal(read_array(tmp_path / f"{name}.seg.nrrd"), expected)
