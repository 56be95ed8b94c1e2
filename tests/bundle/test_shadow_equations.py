"""Each equation of Yasutomi et al. against an example small enough to work by hand."""

import numpy as np
import pytest
import torch

from shadowlayer_monai.data.shadow_corpus import ShadowCorpus
from shadowlayer_monai.losses import shadows as losses
from shadowlayer_monai.metrics import shadows as metrics
from shadowlayer_monai.networks.shadows import PaperNet
from shadowlayer_monai.transforms import shadow_labels as labels
from shadowlayer_monai.transforms.shadow_synthesis import RandSyntheticShadowd, annular_sector


def maps(*values):
    return torch.tensor(values).view(1, 1, 2, 2)


IMAGE, SHADOW, CLEAN = maps(0.2, 0.4, 0.6, 0.1), maps(0.5, 0.5, 0.8, 0.9), maps(0.4, 0.6, 0.5, 0.5)
SYNTHETIC, LABEL = maps(0.3, 0.4, 1.0, 1.0), maps(0.5, 0.2, 1.0, 1.0)
EQ3, EQ5, EQ6, EQ12 = (
    (0 + 0.01 + 0.04 + 0.1225) / 4,
    (0.04 + 0.01) / 4,
    (0.5 + 0.5 + 0.2 + 0.1) / 4,
    (0 + 0.09 + 0.04 + 0.01) / 4,
)


def test_eqs_1_and_3_reconstruction():
    assert losses.reconstruction_loss(IMAGE, SHADOW, CLEAN).item() == pytest.approx(EQ3)


def test_eq_2_the_network_has_two_outputs():
    assert {
        name: tuple(value.shape) for name, value in PaperNet()(torch.rand(2, 1, 128, 128)).items()
    } == dict.fromkeys(["shadow", "clean"], (2, 1, 128, 128))


def injected(images, labelled=False, **options):
    batch = {"image": images, "labelled": torch.tensor(labelled).expand(len(images))}
    batch = RandSyntheticShadowd(**options).set_random_state(0)(batch)
    return batch["image"][:, 0].numpy(), batch["synthetic"][:, 0].numpy()


@pytest.mark.parametrize("shape", ["sector", "band"])
def test_eq_4_injection_multiplies(shape):
    image = np.random.default_rng(0).random((128, 128), dtype="f4")
    shadowed, shadows = injected(torch.tensor(image).expand(30, 1, -1, -1), shapes=[shape], core=(0.2, 0.5))
    assert np.array_equal(shadowed, image * shadows)
    assert 0.2 <= shadows.min() < 0.25
    assert 0.5 < (shadows == 1).mean() < 0.99


def test_a_sector_fans_out_from_the_top_and_a_band_runs_straight_down():
    x = (torch.arange(128) + 0.5) / 128
    sector = annular_sector(x[:, None], x, inner=0.25, length=0.5, direction=0, width=np.pi / 2).numpy() > 0
    assert sector.mean() == pytest.approx(np.pi / 4 * (0.75**2 - 0.25**2), abs=0.02)
    assert np.flatnonzero(sector[:, 64]).tolist() == list(range(32, 96))
    _, (band,) = injected(torch.ones(1, 1, 128, 128), shapes=["band"])
    assert band[-1].min() < 1
    assert np.array_equal(band[-1], band[-20])


def test_eq_5_looks_only_inside_the_synthetic_shadow():
    assert losses.synthetic_loss(SYNTHETIC, SHADOW).item() == pytest.approx(EQ5)


def test_eq_6_pulls_to_white():
    assert losses.whiteness_loss(SHADOW).item() == pytest.approx(EQ6)


def test_eq_12_looks_everywhere():
    assert losses.label_loss(LABEL, SHADOW).item() == pytest.approx(EQ12)


@pytest.mark.parametrize("labelled", [[False], [True], [True, False, False]], ids=["eq-7", "eq-13", "eq-14"])
def test_a_batch_takes_each_samples_own_loss(labelled):
    def batch(values):
        return values.expand(len(labelled), -1, -1, -1)

    target = {
        "image": batch(IMAGE),
        "synthetic": batch(SYNTHETIC),
        "label": batch(LABEL),
        "labelled": torch.tensor(labelled),
    }
    loss = losses.PaperLoss(10, 0.1)({"shadow": batch(SHADOW).logit(), "clean": batch(CLEAN).logit()}, target)
    assert loss.item() == pytest.approx(
        np.mean([EQ3 + (10 * EQ12 if has else 10 * EQ5 + 0.1 * EQ6) for has in labelled])
    )


@pytest.mark.parametrize("width", [16, 64])
def test_what_a_synthetic_shadow_hides_counts_the_same_however_narrow_it_is(width):
    tissue, synthetic = torch.full((4, 1, 128, 128), 0.6), torch.ones(4, 1, 128, 128)
    synthetic[..., :width] = 0.2
    target = {
        "image": tissue * synthetic,
        "synthetic": synthetic,
        "clean": tissue,
        "lit": tissue > 0,
        "label": torch.ones_like(tissue),
        "mask": torch.zeros_like(tissue),
        "labelled": torch.zeros(4, dtype=torch.bool),
    }
    logits = {"shadow": synthetic.logit(0.01), "clean": torch.where(synthetic < 1, 0.5, 0.9).logit()}
    added = losses.ShadowNetLoss(hidden_weight=2)(logits, target) - losses.ShadowNetLoss()(logits, target)
    assert added.item() == pytest.approx(2 * 0.1, abs=1e-4)


ROW = np.array([[0.1, 0.3, 0.6, 0.01, 0.4, 0.4, 0.5, 0.9]])
OUTLINE = np.array([[1, 1, 0, 0, 0, 1, 0, 1]], bool)


def test_eqs_9_and_10_leave_out_shadow_and_fluid():
    assert labels.shadow_free_brightness(ROW, OUTLINE).item() == pytest.approx(0.5)


def test_eq_11_and_algorithm_1_give_each_shadow_one_level_of_at_most_1():
    assert labels.constant_label(ROW, OUTLINE)[0] == pytest.approx([0.4, 0.4, 1, 1, 1, 0.8, 1, 1])


def test_eq_8_is_recovered_where_the_tissue_is_even():
    shadow = torch.where(torch.arange(40) < 20, 0.3, 1.0).expand(1, 1, 30, 40)
    assert labels.local_label(0.6 * shadow, shadow < 1).numpy() == pytest.approx(shadow.numpy())


def test_eqs_15_and_16_correlate_inside_the_outline():
    image, inside = np.array([1.0, 2, 3, 9]), np.array([True, True, True, False])
    assert metrics.intensity_correlation(image, inside, np.array([1.0, 3, 2, -9])) == pytest.approx(0.5)
    assert metrics.intensity_correlation(image, inside, np.ones(4)) == 0


def test_dice_and_its_best_threshold():
    darkness, truth = np.array([0.1005, 0.4005, 0.6005, 0.9005]), np.array([False, True, False, True])
    curve = metrics.dice_by_threshold(darkness, truth)
    assert curve[499] == metrics.dice(darkness >= 0.5, truth) == 0.5
    assert metrics.best_threshold([curve]) == (0.101, 0.8)


def test_the_best_epoch_comes_back_with_its_threshold(tmp_path):
    network, truth = PaperNet(), torch.tensor([[[False, True]]])
    best, weight = metrics.BestEpoch(network), next(network.parameters())
    for epoch, darkness in enumerate([[0.9, 0.1], [0.2005, 0.3], [0.5, 0.5]]):
        weight.data.fill_(epoch)
        best.reset()
        best.update((torch.tensor(darkness).expand(1, 3, 1, 2), truth))
        best.compute()
    best.restore(tmp_path / "scores.json", "masks")
    assert (weight.mean().item(), network.threshold.item()) == pytest.approx((1, 0.201))


def test_labelled_frames_are_oversampled_and_get_no_synthetic_shadow():
    corpus = ShadowCorpus(None)
    corpus.training = [{"image": None, "mask": None}] * 2 + [{"image": None}] * 7
    assert sorted("mask" in frame for frame in corpus.oversampled()) == [False] * 7 + [True] * 6
    labelled = [True, False] * 10
    _, shadows = injected(torch.ones(20, 1, 128, 128), labelled, shapes=["band"])
    assert (shadows.min(axis=(1, 2)) == 1).tolist() == labelled
