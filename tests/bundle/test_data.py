import shutil

import numpy as np
import pytest
import torch
from monai.data import list_data_collate

from shadowlayer.errors import InputError
from shadowlayer_monai.data.cases import Case
from shadowlayer_monai.data.tracings import list_tracings, training_pictures
from shadowlayer_monai.data.volumes import boundaries_of, load_volumes
from shadowlayer_monai.losses.layers import LayerLoss
from shadowlayer_monai.metrics.scoring import score_volume
from shadowlayer_monai.networks.layers import LayerNet
from shadowlayer_monai.transforms.grafts import donors_among, graft
from shadowlayer_monai.transforms.sampling import RandLayerSlice
from shadowlayer_monai.transforms.slices import ROWS, random_crop


def striped_case(depths_mm, columns, column_mm):
    """Each layer has a grey of its own, so the image tells where its boundaries are."""
    lines = np.reshape(depths_mm, (3, 1, 1)) + np.sin(np.arange(columns) * column_mm / 9)
    layer = ((np.arange(500)[:, None] + 0.5) * 0.1 >= lines[:, :, None]).sum(axis=0)
    gland = (layer == 1) * np.uint8(254)
    return Case(
        (50 + 50 * layer).astype("u1"), (1.0, 0.1, column_mm), lines.astype("f4"), np.ones((1, columns), "f4"), gland
    )


@pytest.mark.parametrize("seed", range(10))
def test_labels_move_with_the_image_in_a_crop(seed):
    piece = random_crop(np.random.RandomState(seed), striped_case([8, 17, 24], 120, 0.35), most=160, stretch=0.35)
    for line, grey in zip(piece.boundaries, (75, 125, 175), strict=True):
        assert np.abs((piece.image * 255 > grey).argmax(axis=0) - line).max() < 0.8
    assert np.abs(piece.fibroglandular.sum(axis=0) - np.diff(piece.boundaries[:2], axis=0)).max() < 1.6
    assert 42 / 1.08 / 1.5 < piece.columns < 42 / 1.08 * 1.45


@pytest.mark.parametrize("seed", range(10))
def test_a_graft_brings_its_layers_to_the_hosts_boundaries(seed):
    rng = np.random.RandomState(seed)
    host = random_crop(rng, striped_case([11, 24, 30], 160, 1.08), most=160, stretch=0.1)
    before = host.boundaries.copy()
    host.fibroglandular[:] = 0
    graft(rng, host, donors_among([striped_case([8, 17, 24], 120, 0.35)]))
    in_parenchyma = (host.boundaries[0] - 3 < ROWS) & (host.boundaries[1] + 3 > ROWS)
    assert host.fibroglandular[in_parenchyma].mean() > 0.6
    assert host.fibroglandular[~in_parenchyma].max() < 0.3
    assert np.abs(host.boundaries - before).mean() < 1.5


def test_boundaries_from_a_label_map():
    columns = [[1, 2, 3, 4], [1, 1, 3, 3], [0, 0, 3, 4], [0, 0, 0, 0]]
    expected = [[1, 2, 3], [2, 2, np.inf], [np.nan, np.nan, 3], [np.nan] * 3]
    np.testing.assert_equal(boundaries_of(np.array(columns).T[None], row_mm=1)[:, 0].T, expected)


def test_a_held_out_fold_is_not_trained_on(pictures_dir):
    tracings = list_tracings(pictures_dir, pictures_dir)
    kept = training_pictures(tracings, [1])
    assert [case.image.tobytes() for case in kept] == [tracings[index].case().image.tobytes() for index in (0, 2)]


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ("name,fold,pixel_mm\np0,0,0.2\np0,1,0.2", "line 3: 'p0' is listed twice"),
        ("name,fold,pixel_mm\np0,0,0,2", "line 2: more cells"),
        ("name,fold,pixel_mm\np0,0", "line 2: fold and pixel_mm"),
        ("name;fold;pixel_mm\np0;0;nan", "line 2: a spacing is in mm"),
        ("Cases\nname,fold,pixel_mm\np0,0,0.2", "begin with the columns"),
    ],
)
def test_a_doubtful_table_of_cases_is_refused(pictures_dir, tmp_path, table, reason):
    shutil.copy(pictures_dir / "labels.json", tmp_path)
    (tmp_path / "cases.csv").write_text(table)
    with pytest.raises(InputError, match=reason):
        list_tracings(pictures_dir, tmp_path)


def test_a_table_as_a_european_spreadsheet_saves_it(pictures_dir, tmp_path):
    shutil.copy(pictures_dir / "labels.json", tmp_path)
    (tmp_path / "cases.csv").write_bytes("Name;Fold;pixel_mm\r\np0 ;3;0,25\r\n;;\r\n".encode("utf-8-sig"))
    (tracing,) = list_tracings(pictures_dir, tmp_path)
    assert (tracing.picture.name, tracing.fold, tracing.pixel_mm) == ("p0.png", 3, 0.25)


def test_every_weight_learns_from_partial_labels(volumes_dir, pictures_dir, tmp_path):
    pictures = training_pictures(list_tracings(pictures_dir, pictures_dir), [])
    shares = {"pictures": 1, "panorama": 1, "volume": 1, "graft": 1}
    draw = RandLayerSlice(load_volumes(volumes_dir, tmp_path), pictures, shares)
    draw.set_random_state(0)
    batch, network = list_data_collate([draw() for _ in range(12)]), LayerNet()
    assert batch["image"].shape == (12, 1, 160, 160)
    assert batch["label"]["boundaries"].isnan().any()
    LayerLoss()(network(batch["image"]), batch["label"]).backward()
    assert all(torch.isfinite(weight.grad).all() and weight.grad.any() for weight in network.parameters())


def test_scores_of_a_result_against_itself_and_against_a_shift(phantom, result):
    labels, gland = result.labels(), result.fibroglandular_mask()
    exact = score_volume(result, labels, gland)
    assert (exact["mean_iou"], exact["contact_accuracy"], exact["volume_boundary_2_mm"]) == pytest.approx(
        (1, 1, 0), abs=1e-4
    )
    shifted = score_volume(result, np.pad(labels, ((0, 0), (5, 0), (0, 0)), mode="edge")[:, :-5], gland)
    assert shifted["volume_boundary_2_mm"] == pytest.approx(5 * phantom.scan.spacing_mm[1], abs=0.1)
    assert shifted["mean_iou"] < 0.9
