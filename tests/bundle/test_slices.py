"""The slices that the layer network learns from: whatever is done to the image, its labels must follow."""

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from monai.bundle import ConfigParser
from monai.data import list_data_collate
from monai.transforms import Compose

from shadowlayer.bundle import shipped_bundle
from shadowlayer.errors import OptionError
from shadowlayer.inference.grid import ROW_MM
from shadowlayer_monai.data.cases import Case
from shadowlayer_monai.data.simulated import simulated_slices
from shadowlayer_monai.losses.layers import LayerLoss
from shadowlayer_monai.networks import LayerNet
from shadowlayer_monai.transforms.anatomy import RandGeld, RandImplantd, RandRecedeGlandd, RandShadowingMassd
from shadowlayer_monai.transforms.artefacts import RandHazed
from shadowlayer_monai.transforms.crops import RandCropResized
from shadowlayer_monai.transforms.grafts import RandGraftd
from shadowlayer_monai.transforms.sampling import RandLayerSliced
from shadowlayer_monai.transforms.slices import Slice

SEEDS = st.integers(0, 2**31)
KINDS = ("pictures", "panorama", "whole_breast", "volume", "graft", "strips")


def striped_case(depths_mm, columns=120, column_mm=0.35):
    """Each layer has a grey of its own, 50 to 200, so the image tells where its boundaries are."""
    lines = np.reshape(depths_mm, (3, 1, 1)) + np.sin(np.arange(columns) * column_mm / 9)
    layer = ((np.arange(450)[:, None] + 0.5) * 0.1 >= lines[:, :, None]).sum(axis=0)
    maps = {"contact": 1, "skin_mm": 0, "implant_mm": np.inf}
    return Case(
        image=(50 + 50 * layer).astype("u1"),
        spacing_mm=(1.0, 0.1, column_mm),
        boundaries_mm=lines.astype("f4"),
        fibroglandular=(layer == 1) * np.uint8(254),
        **{name: np.full((1, columns), value, "f4") for name, value in maps.items()},
    )


HAND_HELD = striped_case([8, 17, 24])
WIDE = striped_case([11, 22, 29], 160, 1.08)


def drawn(seed, case, *transforms, kind="pictures", stretch=0.2):
    item = {"image": case, "kind": kind}
    for number, transform in enumerate([RandCropResized("image", stretch=stretch), *transforms]):
        item = transform.set_random_state(seed + number)(item)
    return Slice.from_item(item["image"], item["label"])


def first_row_above(piece, grey):
    return (piece.image * 255 > grey).argmax(axis=0)


def configured(shares, *, pictures=(), simulated=None):
    """The sampler as train.yaml lists it."""
    train = yaml.safe_load((shipped_bundle() / "configs/train.yaml").read_text())["train"]
    corpus = type("Corpus", (), {"pictures": lambda _: list(pictures), "volumes": lambda _: []})()
    sampler = {**train["preprocessing"], "simulated": "$simulated"}
    config = {"train": {"slice_transforms": train["slice_transforms"], "preprocessing": sampler}}
    config |= {"corpus": "$corpus", "shares": shares, "volume_gland_weight": 0.25}
    parser = ConfigParser(config, globals={"corpus": corpus, "simulated": simulated})
    return parser.get_parsed_content("train::preprocessing").set_random_state(0)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return simulated_slices(4, tmp_path_factory.mktemp("cache"))


@given(SEEDS, st.sampled_from(["pictures", "panorama"]))
def test_labels_move_with_the_image_in_a_crop(seed, kind):
    piece = drawn(seed, HAND_HELD, kind=kind)
    for line, grey in zip(piece.boundaries, (75, 125, 175), strict=True):
        assert np.abs(first_row_above(piece, grey) - line).max() < 1
    assert np.abs(piece.fibroglandular.sum(axis=0) - np.diff(piece.boundaries[:2], axis=0)).max() < 2
    assert piece.lines == 160 if kind == "panorama" else 30 < piece.lines < 48


def test_a_boundary_below_the_image_is_unknown_once_haze_lies_under_it():
    piece = drawn(0, striped_case([8, 17, np.inf]), RandHazed("image", prob=1), kind="panorama")
    assert np.isnan(piece.boundaries[2]).all()
    assert piece.image[-1].min() > 0


@given(SEEDS)
def test_a_graft_brings_its_layers_to_the_hosts_boundaries(seed):
    before = drawn(seed, WIDE)
    host = drawn(seed, WIDE, RandGraftd("image", [striped_case([9, 19, 26])], prob=1))
    in_parenchyma = (host.boundaries[0] - 3 < host.rows) & (host.boundaries[1] + 3 > host.rows)
    assert host.fibroglandular[in_parenchyma].mean() > 0.6
    assert host.fibroglandular[~in_parenchyma].mean() < 0.01
    assert 0 < np.abs(host.boundaries - before.boundaries).mean() < 1.5


@given(SEEDS)
def test_where_the_gland_has_receded_fat_reaches_the_muscle(seed):
    piece = drawn(seed, WIDE, RandRecedeGlandd("image", prob=1))
    first, second, third = piece.boundaries
    assert (first <= second).all()
    assert piece.image[(piece.rows < first - 4) & (piece.rows > 2)].max() * 255 < 75
    assert np.abs(first_row_above(piece, 125) - second).max() < 1.5
    assert np.abs(first_row_above(piece, 175) - third).max() < 1.5
    assert not piece.fibroglandular[piece.rows < first].any()


def test_the_gland_recedes_from_most_scan_lines():
    thickness = [
        np.diff(drawn(seed, WIDE, RandRecedeGlandd("image", prob=1)).boundaries[:2], axis=0) for seed in range(20)
    ]
    assert 0.4 < np.mean(np.hstack(thickness) == 0) < 0.9


@given(SEEDS)
def test_gel_pushes_the_skin_and_all_beneath_it_down(seed):
    before = drawn(seed, WIDE)
    piece = drawn(seed, WIDE, RandGeld("image", prob=1))
    assert piece.skin.max() > 1
    assert piece.boundaries - piece.skin == pytest.approx(before.boundaries, abs=1e-3)
    piece.image *= piece.rows > piece.skin + 10
    assert np.abs(first_row_above(piece, 125) - piece.boundaries[1]).max() < 1.5


@given(SEEDS)
def test_no_layer_lies_behind_an_implants_front(seed):
    piece = drawn(seed, WIDE, RandImplantd("image", prob=1))
    line = int(np.median(np.flatnonzero(piece.implant)))
    assert (np.diff(piece.boundaries, axis=0) >= 0).all()
    assert piece.image[min(int(piece.boundaries[2, line]) + 25, 159), line] < 0.6 < 200 / 255


@given(SEEDS)
def test_a_shadowing_mass_leaves_the_contact(seed):
    piece = drawn(seed, WIDE, RandShadowingMassd("image", prob=1))
    assert piece.image[100].min() < 0.5
    assert (piece.contact == 1).all()


def test_simulated_gland_lies_between_the_first_two_boundaries(simulated):
    depth_mm = (np.arange(simulated.image.shape[1])[:, None] + 0.5) * simulated.spacing_mm[1]
    first, second, _ = simulated.boundaries_mm[:, :, None]
    gland = (simulated.fibroglandular > 127) & (simulated.contact[:, None] == 1)
    assert gland.any()
    assert ((depth_mm > first - ROW_MM) & (depth_mm < second + ROW_MM))[gland].mean() > 0.97
    assert np.array_equal(np.isnan(simulated.boundaries_mm[0]), simulated.contact == 0)


def test_gland_is_taught_only_inside_layer_two_and_in_scan_lines_that_have_none(simulated):
    draw = configured({"volume": 1, "pictures": 1}, simulated=simulated)
    labels = [draw()["label"] for _ in range(12)]
    for label in labels:
        rows, lines = np.nonzero(label["fibroglandular_weight"].numpy())
        first, second, _ = label["boundaries"].numpy()[:, lines]
        assert not (((rows + 0.5 < first) & (first < second)) | (rows + 0.5 > second)).any()
    assert max(label["fibroglandular_weight"].max() for label in labels) == 0.25


@pytest.mark.parametrize("version", [1, 2])
def test_every_weight_learns_from_every_kind_of_slice(simulated, version):
    narrow = striped_case([8, 17, np.nan], columns=17)
    draw = configured(dict.fromkeys(KINDS, 1), pictures=[HAND_HELD, WIDE, narrow], simulated=simulated)
    batch = list_data_collate([draw() for _ in range(60)])
    assert batch["image"].shape == (60, 1, 160, 160)
    assert 0 <= batch["image"].min() <= batch["image"].max() <= 1
    network = LayerNet(version=version)
    LayerLoss()(network(batch["image"][:6]), {name: value[:6] for name, value in batch["label"].items()}).backward()
    assert all(torch.isfinite(weight.grad).all() and weight.grad.any() for weight in network.parameters())


def test_an_unknown_kind_of_slice_is_refused():
    with pytest.raises(OptionError, match="not panoramas"):
        RandLayerSliced(["image", "label"], Compose([]), [], [], {"panoramas": 1})
