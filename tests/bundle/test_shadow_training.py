import dataclasses
import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from monai.bundle import ConfigWorkflow
from PIL import Image
from safetensors.torch import save_file
from torch.utils.data import default_collate

import shadowlayer
from shadowlayer.bundle import SHADOWS, shipped_bundle
from shadowlayer.errors import InputError, Option, ShadowLayerError
from shadowlayer.io.phantom_folder import save_phantom
from shadowlayer.networks import Networks
from shadowlayer_monai.data.shadow_cases import list_images, read_image
from shadowlayer_monai.data.shadow_corpus import ShadowCorpus, list_with_folds
from shadowlayer_monai.data.shadow_frames import fingerprint, make_frame, phantom_frames, taught
from shadowlayer_monai.engines.optimizers import MuonAndAdamW
from shadowlayer_monai.networks.records import network_in, with_weights
from shadowlayer_monai.networks.shadows import ShadowNext
from shadowlayer_monai.workflows.shadow_runs import starting_network
from shadowlayer_monai.workflows.shadow_search import search, train

QUICK = {"epochs": 2, "steps_per_epoch": 7, "batch_size": 2}


def folder_of(phantom, folder, *, masks):
    (folder / "masks").mkdir(parents=True)
    for index in range(10):
        Image.fromarray(phantom.scan.voxels[4 * index]).save(folder / f"f{index}.png")
        if index < masks:
            Image.fromarray(phantom.transmission[4 * index] < 150).save(folder / f"masks/f{index}.png")
    return folder


def assert_works(bundle, phantom):
    picture = shadowlayer.Scan.from_array(phantom.scan.voxels[:1], phantom.scan.spacing_mm)
    model = shadowlayer.estimate_shadows(picture, bundle=bundle).model
    result = shadowlayer.parse(picture, bundle=bundle)
    assert result.transmission.model == model
    assert model.sha256 != Networks().shadows.identity.sha256
    assert result.model.sha256 == Networks().layers.identity.sha256


def test_a_folder_without_labels_trains_and_the_better_loss_weight_is_chosen(phantom, tmp_path):
    data = str(folder_of(phantom, tmp_path / "in", masks=0))
    best = search(tmp_path / "out", {"whiteness_weight": (0.01, 10)}, dataset_dir=data, shapes=["band"], **QUICK)
    dices = [json.loads(file.read_text())["best"]["dice"] for file in tmp_path.glob("out/*/scores.json")]
    assert len(dices) == 2
    assert best["dice"] == max(dices)
    assert_works(best["bundle"], phantom)
    again = partial(search, tmp_path / "out", {"whiteness_weight": (0.01, 10)}, dataset_dir=data, **QUICK)
    assert again(shapes=["band"]) == best
    with pytest.raises(ShadowLayerError, match="had other shapes"):
        again(shapes=["sector"])
    Path(data, "f0.png").unlink()
    with pytest.raises(ShadowLayerError, match="had other dataset_dir"):
        again(shapes=["band"])


def test_a_wrong_teacher_or_file_of_weights_is_named(tmp_path):
    with pytest.raises(ShadowLayerError, match="is not a trained bundle"):
        starting_network(ShadowNext(), None, str(tmp_path), 0.5)
    save_file({"other": torch.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(ShadowLayerError, match="cannot get ImageNet's weights"):
        starting_network(ShadowNext(), str(tmp_path / "other.safetensors"), None, 0.5)


def test_a_convnext_starts_from_colour_weights_and_refuses_other_widths(tmp_path):
    own = ShadowNext().encoder.state_dict()
    published = {name: value[..., None, None] if value.ndim == 2 else value for name, value in own.items()}
    published["stem.0.weight"] = own["stem.0.weight"] * torch.tensor([0.25, 0.5, 0.25])[:, None, None]
    save_file(published, file := str(tmp_path / "atto.safetensors"))
    torch.testing.assert_close(starting_network(ShadowNext(), file, None, 0.5).encoder.state_dict(), own)
    with pytest.raises(ShadowLayerError, match="other widths"):
        starting_network(ShadowNext(widths=(8, 16, 32)), file, None, 0.5)


def test_the_pretrained_encoder_moves_at_its_own_rate():
    network = ShadowNext()
    start = {name: value.clone() for name, value in network.named_parameters()}
    optimizer = MuonAndAdamW(network, lr=0.01, weight_decay=0, pretrained=network.encoder, pretrained_lr=1e-4)
    network(torch.rand(2, 1, 128, 128))["shadow"].square().mean().backward()
    optimizer.step()
    moved = {name: (value - start[name]).abs().max().item() for name, value in network.named_parameters()}
    assert max(step for name, step in moved.items() if name.startswith("encoder.")) == pytest.approx(1e-4, rel=0.01)
    assert min(moved["join.0.weight"], moved["head.weight"]) > 1e-3


def test_a_mild_shadow_of_a_phantom_is_not_taught_as_clear_tissue(phantom, tmp_path):
    transmission = np.full_like(phantom.transmission, 255)
    transmission[:, :, 60:90], transmission[:, :, 120:150] = 0.65 * 255, 0.95 * 255
    save_phantom(dataclasses.replace(phantom, transmission=transmission), tmp_path / "phantoms/one")
    masks = np.array([frame["mask"] for frame in phantom_frames(tmp_path / "phantoms", tmp_path / "cache")])
    assert masks[:, 40:, 65:82].all()
    assert not masks[:, :, 100:].any()


def test_a_run_resumes_where_a_teacher_draws_other_pixels_but_not_on_other_data(phantom):
    pixels = phantom.scan.voxels[0]
    outlined = make_frame(pixels, np.zeros(pixels.shape, bool))
    (drawn,) = taught([make_frame(pixels)], str(shipped_bundle()))

    def matters(frame, plane):
        before = fingerprint([outlined, drawn])
        frame[plane] = ~frame[plane]
        return fingerprint([outlined, drawn]) != before

    assert not matters(drawn, "mask")
    assert matters(drawn, "image")
    assert matters(outlined, "mask")


def test_masks_are_never_passed_over_for_their_names(phantom, tmp_path):
    folder_of(phantom, tmp_path, masks=1)
    mask = (tmp_path / "masks/f0.png").rename(tmp_path / "masks/f0_mask.png")
    assert list_images(tmp_path)[0].labels == mask
    mask.rename(tmp_path / "masks/outline 0.png")
    with pytest.raises(ShadowLayerError, match="has the name of the mask"):
        list_images(tmp_path)


@pytest.mark.parametrize(("overlays", "masks"), [([], 3), (["shadows_unet.yaml"], 10)])
def test_a_folder_with_masks_trains(phantom, tmp_path, overlays, masks):
    data = str(folder_of(phantom, tmp_path / "in", masks=masks))
    assert_works(train(tmp_path / "out", overlays, dataset_dir=data, one_case_per_patient=True, **QUICK), phantom)


def test_the_shipped_recipe_trains(phantom, volumes_dir, pictures_dir, tmp_path):
    sources = {
        "dataset_dir": folder_of(phantom, tmp_path / "in", masks=5),
        "phantoms_dir": volumes_dir,
        "pictures_dir": pictures_dir,
        "tracings_dir": pictures_dir,
    }
    options = {name: str(path) for name, path in sources.items()}
    bundle = train(tmp_path / "out", ["shadows_shipped.yaml"], teacher=str(shipped_bundle()), **options, **QUICK)
    assert_works(bundle, phantom)


def batches(data, overlays=(), **options):
    """The function from a batch's first number to its target, as the configs' own transforms make it."""
    configs = [str(shipped_bundle() / "configs" / name) for name in ("train_shadows.yaml", *overlays)]
    workflow = ConfigWorkflow(configs, logging_file=False, dataset_dir=str(data), validation_folds=[], **options)
    workflow.initialize()
    dataset, prepare = map(workflow.parser.get_parsed_content, ("train::dataset", "train::prepare_batch"))
    return lambda first: prepare(default_collate([dataset[n] for n in range(first, first + 16)]), "cpu")[1]


@pytest.mark.parametrize("overlays", [[], ["shadows_shipped.yaml"]])
def test_a_batch_depends_on_its_number_alone_and_its_labels_fit_it(phantom, tmp_path, overlays):
    options = {"shadow::labelled_prob": 0, "cache_dir": str(tmp_path / "cache")}
    batch = batches(folder_of(phantom, tmp_path, masks=5), overlays, shapes=["band"], **options)
    target, other, again = batch(0), batch(16), batch(0)
    assert target["image"].shape == (16, 1, 128, 128)
    assert 0 <= target["image"].min() < 0.5 < target["image"].max() <= 1
    assert torch.equal(target["image"], again["image"])
    assert not torch.equal(target["image"], other["image"])
    assert torch.equal(target["synthetic"].amin((1, 2, 3)) == 1, target["labelled"])
    assert 0 < target["labelled"].sum() < 16
    assert not target["mask"][~target["labelled"]].any()
    assert (target["label"][target["mask"] == 0] == 1).all()
    assert target["label"][target["mask"] == 1].mean() < 0.75


@pytest.mark.parametrize("overlays", [[], ["shadows_shipped.yaml"]])
def test_a_mask_moves_with_its_image(tmp_path, overlays):
    (tmp_path / "masks").mkdir()
    mask = np.zeros((200, 300), bool)
    mask[60:, 40:130] = True
    tissue = np.random.default_rng(0).integers(170, 230, mask.shape, np.uint8)
    Image.fromarray(tissue * ~mask).save(tmp_path / "a.png")
    Image.fromarray(mask).save(tmp_path / "masks/a.png")
    target = batches(tmp_path, overlays, **{"shadow::labelled_prob": 0, "cache_dir": str(tmp_path / "cache")})(0)
    assert target["mask"].mean() > 0.1
    assert (target["image"][target["mask"] == 1] < 0.3).float().mean() > 0.97
    is_left = target["mask"][..., :64].sum((1, 2, 3)) > target["mask"][..., 64:].sum((1, 2, 3))
    assert 0 < is_left.sum() < 16


def test_a_config_adds_and_drops_transforms(phantom, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "+train::preprocessing::transforms: [{_target_: ScaleIntensityd, keys: image, minv: 2, maxv: 3}]\n"
        "train::batch_transforms::transforms: []\n"
    )
    target = batches(folder_of(phantom, tmp_path / "in", masks=0), [tmp_path / "mine.yaml"])(0)
    assert (target["image"].min(), target["image"].max()) == (2, 3)
    assert (target["synthetic"] == 1).all()


def test_the_shipped_onnx_gives_what_its_weights_give():
    network = with_weights(network_in(shipped_bundle(), SHADOWS), shipped_bundle(), SHADOWS).eval()
    frames = torch.rand(2, 1, 128, 128, generator=torch.Generator().manual_seed(0))
    assert np.abs(Networks().shadows(frames.numpy()) - network(frames).detach().numpy()).max() < 1e-3


def test_a_patient_stays_in_one_fold(phantom, tmp_path):
    folder_of(phantom, tmp_path, masks=10)
    (tmp_path / "cases.csv").write_text("Name,Patient ID\n" + "".join(f"f{n}.png,P{n // 2}\n" for n in range(10)))
    folds = {(case.patient, case.fold) for case in list_with_folds(tmp_path)}
    # As in release 0.4.0, whose models must not be scored on what they were trained on.
    assert folds == {("P2", 0), ("P3", 1), ("P1", 2), ("P4", 3), ("P0", 4)}
    corpus = ShadowCorpus(tmp_path, [0], most_labels=4)
    assert ["mask" in frame for frame in corpus.training] == [True] * 4 + [False] * 4
    (tmp_path / "cases.csv").write_text("name,patient,fold\n" + "".join(f"f{n},P{n // 2},{n}\n" for n in range(10)))
    with pytest.raises(InputError, match="more than one fold: P0"):
        list_with_folds(tmp_path)


def test_labelled_frames_are_scored_only_if_their_patients_are_known(phantom, tmp_path):
    folder_of(phantom, tmp_path, masks=10)
    with pytest.raises(InputError, match="nothing states the patient of f0") as caught:
        _ = ShadowCorpus(tmp_path, [1]).training
    assert caught.value.options == (Option("one_case_per_patient", "True"),)
    assert len(ShadowCorpus(tmp_path, [1], one_case_per_patient=True).validation) == 2
    assert len(ShadowCorpus(tmp_path, []).training) == 10


def test_an_indexed_mask_is_read_by_its_indices(phantom, tmp_path):
    folder_of(phantom, tmp_path, masks=0)
    shadow = phantom.transmission[0] < 150
    mask = Image.fromarray(shadow.astype(np.uint8))
    mask.putpalette([68, 1, 84, 253, 231, 36])
    mask.save(tmp_path / "masks/f0.png")
    assert np.array_equal(read_image(list_images(tmp_path)[0])[1], shadow)
