"""Resizing keeps an array's physical extent, however the array lies in memory."""

from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shadowlayer import resampling
from shadowlayer.resampling import resize_plane, resize_volume

LENGTHS = st.integers(1, 24)
SHAPES = st.tuples(LENGTHS, LENGTHS, LENGTHS)


@given(old=SHAPES, new=SHAPES, order=st.permutations(range(3)), flipped=st.integers(0, 2))
def test_a_transposed_or_flipped_view_resizes_as_its_copy_does(old, new, order, flipped):
    view = np.flip(np.random.default_rng(0).random(old, dtype=np.float32).transpose(order), flipped)
    resized = resize_volume(view, new)
    assert resized.shape == new
    np.testing.assert_allclose(resized, resize_volume(view.copy(), new), atol=1e-5)


@given(old=st.integers(8, 200), factor=st.floats(1, 5))
def test_a_ramp_of_depths_keeps_each_depth_in_its_place(old, factor):
    new = round(old * factor)
    old_depths = (np.arange(old) + 0.5) / old
    new_depths = (np.arange(new) + 0.5) / new
    expected = new_depths.clip(old_depths[0], old_depths[-1])
    np.testing.assert_allclose(resize_plane(old_depths[:, None], (new, 1))[:, 0], expected, atol=1e-5)


@given(old=LENGTHS, new=LENGTHS, data=st.data())
def test_some_rows_equal_those_of_the_whole(old, new, data):
    first = data.draw(st.integers(0, new - 1))
    rows = slice(first, data.draw(st.integers(first + 1, new)))
    plane = np.random.default_rng(0).random((old, 5))
    np.testing.assert_allclose(
        resize_plane(plane, (new, 7), only_rows=rows), resize_plane(plane, (new, 7))[rows], atol=1e-4
    )


@given(old=st.integers(40, 120), factor=st.floats(2, 4), dtype=st.sampled_from([np.uint8, np.int16]))
def test_a_large_volume_that_is_averaged_in_pairs_keeps_each_plane_in_its_place(old, factor, dtype):
    new = int(old / factor)
    ramp = np.broadcast_to(2 * np.arange(old)[:, None, None] + 1, (old, 4, 4)).astype(dtype, order="C")
    with patch.object(resampling, "_LARGE_VOXELS", 0):
        resized = resize_volume(ramp, (new, 2, 2))[:, 0, 0]
    np.testing.assert_allclose(resized[1:-1], (2 * (np.arange(new) + 0.5) * old / new)[1:-1], atol=1)
