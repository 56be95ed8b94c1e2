import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser, run
from PIL import Image

from shadowlayer.bundle import SCREENING, shipped_bundle
from shadowlayer.networks import OnnxNetwork
from shadowlayer.readers import screening_network as signature
from shadowlayer_monai.data.screening import SourceImage, hand_held_images, without_screen
from shadowlayer_monai.networks.records import network_in, with_weights
from shadowlayer_monai.networks.screening import ScreeningNet

CONFIGS = shipped_bundle() / "configs"
pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file")


def test_the_shipped_onnx_file_is_the_shipped_weights(phantom):
    images = np.stack([signature.network_input(frame) for frame in phantom.scan.voxels[::20]])[:, None]
    network = with_weights(network_in(shipped_bundle(), SCREENING), shipped_bundle(), SCREENING).eval()
    expected = network(torch.from_numpy(images)).detach().numpy()
    assert expected.shape == (3, signature.COLUMNS.stop)
    assert OnnxNetwork(shipped_bundle(), SCREENING)(images) == pytest.approx(expected, abs=1e-2)


def test_the_config_trains_and_exports(tmp_path):
    small = {"phantom_count": 1, "drawn_count": 4, "epochs": 1, "steps_per_epoch": 3, "batch_size": 4}
    run(
        config_file=str(CONFIGS / "train_screening.yaml"),
        meta_file=str(CONFIGS / "metadata.json"),
        start_from=str(shipped_bundle()),
        output_dir=str(tmp_path),
        **small,
    )
    before, after = (with_weights(ScreeningNet(), folder, SCREENING) for folder in (shipped_bundle(), tmp_path))
    assert 0 < (after.embedding.weight - before.embedding.weight).abs().max() < 0.02
    assert (tmp_path / SCREENING.onnx_file).is_file()


def test_a_breast_and_another_organ_get_the_same_borders_overlays_and_resolution(phantom):
    def samples(is_breast):
        parser = ConfigParser()
        parser.read_config(CONFIGS / "train_screening.yaml")
        parser["source"] = SourceImage(phantom.scan.voxels[20], phantom.scan.spacing_mm[1:], is_breast)
        parser["train::preprocessing::transforms::0::groups"] = [[1, ["@source"]]]
        dataset = parser.get_parsed_content("train::dataset")
        return [dataset[index] for index in range(100)]

    for breast, other in zip(samples(True), samples(False), strict=True):
        assert np.array_equal(breast["image"], other["image"])
        assert [sample["label"]["answers"][signature.BREAST] for sample in (breast, other)] == [1, 0]


def test_held_out_folds_are_not_loaded(phantom, tmp_path):
    (tmp_path / "images").mkdir()
    Image.fromarray(phantom.scan.voxels[20]).save(tmp_path / "images/a.png")
    (tmp_path / "cases.csv").write_text("name,fold,pixel_mm\na,1,0.1\nmissing,0,0.1\n")
    (image,) = hand_held_images(str(tmp_path), [0])
    assert np.multiply(image.pixels.shape, image.pixel_mm) == pytest.approx((21, 18))


def test_another_organ_loses_its_screen(phantom):
    tissue = phantom.scan.voxels[20, 10:100, 30:-30]
    assert np.array_equal(without_screen(np.pad(tissue, (9, 30), constant_values=50)), tissue)
