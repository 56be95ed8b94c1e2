import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from monai.bundle import ConfigWorkflow
from PIL import Image
from safetensors.torch import save_file

import shadowlayer
from shadowlayer.bundle import SHADOWS, shipped_bundle
from shadowlayer.errors import ShadowLayerError
from shadowlayer.networks import Networks
from shadowlayer_monai.data.shadow_frames import Frame, list_pictures, training_frames
from shadowlayer_monai.networks.pretrained import start_shadows
from shadowlayer_monai.networks.records import network_in, with_weights
from shadowlayer_monai.networks.shadows import ShadowNet
from shadowlayer_monai.shadows.search import search, train
from shadowlayer_monai.transforms.shadow_synthesis import RandSyntheticShadow
from shadowlayer_monai.transforms.shadow_varied_sampling import RandVariedBatch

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
    with pytest.raises(SystemExit, match="had other shapes"):
        again(shapes=["sector"])
    Path(data, "f0.png").unlink()
    with pytest.raises(SystemExit, match="had other dataset_dir"):
        again(shapes=["band"])


def test_a_wrong_teacher_or_file_of_weights_is_named(tmp_path):
    with pytest.raises(ShadowLayerError, match="is not a trained bundle"):
        start_shadows(ShadowNet(), None, str(tmp_path))
    save_file({"other": torch.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(ShadowLayerError, match="cannot get ImageNet's weights"):
        start_shadows(ShadowNet(), str(tmp_path / "other.safetensors"), None)


def test_masks_are_never_passed_over_for_their_names(phantom, tmp_path):
    folder_of(phantom, tmp_path, masks=1)
    mask = (tmp_path / "masks/f0.png").rename(tmp_path / "masks/f0_mask.png")
    assert list_pictures(tmp_path)[0].label == mask
    mask.rename(tmp_path / "masks/outline 0.png")
    with pytest.raises(SystemExit, match="has the name of a picture"):
        list_pictures(tmp_path)


@pytest.mark.parametrize(("overlays", "masks"), [([], 3), (["shadows_unet.yaml"], 10)])
def test_a_folder_with_masks_trains(phantom, tmp_path, overlays, masks):
    data = str(folder_of(phantom, tmp_path / "in", masks=masks))
    assert_works(train(tmp_path / "out", overlays, dataset_dir=data, **QUICK), phantom)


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


def test_a_varied_batch_depends_on_its_number_alone_and_its_labels_fit_it(phantom):
    frame = Frame.of(phantom.scan.voxels[20], phantom.transmission[20] < 150)
    sources = {"labelled": [frame], "unlabelled": [Frame(frame.image, None)], "none": []}
    draw = RandVariedBatch(sources, dict.fromkeys(sources, 1), RandSyntheticShadow(["band"]), "cpu", injected=0)
    (image, target), (again, _), (other, _) = (draw(range(first, first + 16)) for first in (0, 0, 16))
    assert torch.equal(image, again)
    assert not torch.equal(image, other)
    assert torch.equal(target["synthetic"].amin((1, 2, 3)) == 1, target["labelled"])
    assert 0 < target["labelled"].sum() < 16
    assert not target["mask"][~target["labelled"]].any()
    assert torch.equal(target["label"] < 1, target["mask"] > 0)


def test_monai_finds_every_property():
    workflow = ConfigWorkflow(str(shipped_bundle() / "configs/train_shadows.yaml"), logging_file=False)
    workflow.initialize()
    assert workflow.check_properties() == []


def test_the_shipped_onnx_gives_what_its_weights_give():
    network = with_weights(network_in(shipped_bundle(), SHADOWS), shipped_bundle(), SHADOWS).eval()
    frames = torch.rand(2, 1, 128, 128, generator=torch.Generator().manual_seed(0))
    assert np.abs(Networks().shadows(frames.numpy()) - network(frames).detach().numpy()).max() < 1e-3


def test_a_patient_stays_in_one_fold(phantom, tmp_path):
    folder_of(phantom, tmp_path, masks=10)
    (tmp_path / "cases.csv").write_text("Name,Patient ID\n" + "".join(f"f{n}.png,P{n // 2}\n" for n in range(10)))
    pictures = list_pictures(tmp_path)
    assert len({(picture.patient, picture.fold) for picture in pictures}) == len({p.fold for p in pictures}) == 5
    assert [frame.mask is not None for frame in training_frames(pictures, [0], most_labels=4)] == [True] * 4 + [
        False
    ] * 4
    (tmp_path / "cases.csv").write_text("name,patient,fold\n" + "".join(f"f{n},P{n // 2},{n}\n" for n in range(10)))
    with pytest.raises(SystemExit, match="'P0' needs the same"):
        list_pictures(tmp_path)
