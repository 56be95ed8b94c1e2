import json
import shutil

import numpy as np
import onnx
import pytest
import torch
import yaml
from monai.bundle import ckpt_export, load, onnx_export, verify_net_in_out
from safetensors.torch import save_file
from torch.nn import functional

import shadowlayer
from shadowlayer.bundle import shipped_bundle
from shadowlayer.inference.views import centre_and_spread
from shadowlayer.networks import Networks
from shadowlayer_monai.losses.paper import allowed_layers, edge_loss, layer_loss
from shadowlayer_monai.networks.paper import PixelNet, _probabilities
from shadowlayer_monai.networks.paper_blocks import VggEncoder, deconvolution, unpool
from shadowlayer_monai.networks.pretrained import start_vgg_encoder
from shadowlayer_monai.networks.records import network_in, record_of, with_weights
from shadowlayer_monai.workflows.crossvalidation import Run
from shadowlayer_monai.workflows.export import renew

CONFIGS = shipped_bundle() / "configs"
METHODS = yaml.safe_load((CONFIGS / "layers_paper.yaml").read_text())["methods"]
WIDTH = 1 / 32


@pytest.fixture(scope="module")
def vgg_file(tmp_path_factory):
    """Random filters under VGG-16's names, at an eighth of its width."""
    shapes = [module.weight.shape for module in VggEncoder(1 / 8).modules() if isinstance(module, torch.nn.Conv2d)]
    indices = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
    filters = {f"features.{n}.weight": 0.05 * torch.randn(shape) for n, shape in zip(indices, shapes, strict=True)}
    file = tmp_path_factory.mktemp("vgg") / "vgg.safetensors"
    save_file({**filters, "features.0.weight": torch.randn(8, 3, 3, 3)}, file)
    return str(file)


def briefly(folder, cases_dir, overlays=("layers_paper.yaml",), **options):
    steps = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 2, "fold": None, "export": False, "logging_file": False}
    return Run(folder, overlays, {"dataset_dir": str(cases_dir), "width": WIDTH, **steps, **options})


def test_the_full_network_has_the_papers_size():
    with torch.device("meta"):
        network = PixelNet()
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(151e6, rel=0.005)
    assert network.decoder.bottleneck.deconv6.weight.shape == (4096, 512, 5, 5)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_trains_every_weight(method, cases_dir, vgg_file, tmp_path):
    workflow = briefly(tmp_path, cases_dir, method=method, vgg_weights=vgg_file).workflow()
    workflow.run()
    network = workflow.parser.get_parsed_content("network")
    assert [name for name, weight in network.named_parameters() if not weight.grad.any()] == []
    stages = json.loads((tmp_path / "training.json").read_bytes())["stages"]
    assert list(stages) == (["edge_loss", "loss"] if "2dt" in method else ["loss"])


def test_the_parser_starts_from_the_edge_detectors_encoder(cases_dir, vgg_file, tmp_path):
    workflow = briefly(tmp_path, cases_dir, vgg_weights=vgg_file, **{"train::trainer": "$None"}).workflow()
    with pytest.raises(RuntimeError):  # There is no second stage to run.
        workflow.run()
    start, parser = VggEncoder(WIDTH), workflow.parser.get_parsed_content("network").encoder
    start_vgg_encoder(start, vgg_file)
    detector = torch.load(tmp_path / "checkpoints/edge_loss.pt")["network"]
    name = "stages.4.2.0.weight"
    assert torch.equal(parser.state_dict()[name], detector[f"encoder.{name}"])
    assert 0.9 < functional.cosine_similarity(*(e.state_dict()[name].flatten() for e in (start, parser)), 0) < 1


def test_a_paper_bundle_parses_like_its_weights_and_is_fine_tuned(cases_dir, vgg_file, phantom, tmp_path):
    bundle = tmp_path / "paper"
    briefly(bundle, cases_dir, vgg_weights=vgg_file, export=True)()
    network = load(name="paper", bundle_dir=tmp_path, device="cpu").eval()
    for config in ("train.yaml", "inference.yaml"):
        network_def = yaml.safe_load((bundle / "configs" / config).read_text())["network_def"]
        assert network_def == {"_target_": record_of(network)["class"], **record_of(network)["arguments"]}
    for shape in [(1, 1, 160, 32), (2, 1, 192, 224)]:
        slices = torch.rand(shape, generator=torch.Generator().manual_seed(0))
        assert np.abs(Networks(bundle).layers(slices.numpy()) - network(slices).detach().numpy()).max() < 1e-3
    assert shadowlayer.parse(phantom.scan, bundle=bundle).labels().shape == phantom.labels.shape
    briefly(tmp_path / "tuned", cases_dir, (), bundle_root=str(bundle))()
    assert json.loads((tmp_path / "tuned/training.json").read_bytes())["network"] == record_of(network)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("architecture", [None, "deconvnet", "segnet", "fcn", "unet"])
def test_monais_own_checks(architecture, tmp_path):
    bundle = shipped_bundle()
    if architecture:
        bundle, network = tmp_path, PixelNet(architecture, width=WIDTH)
        shutil.copytree(CONFIGS, bundle / "configs")
        (bundle / "models").mkdir()
        (bundle / "models/model.json").write_text(json.dumps(record_of(network)))
        torch.save(network.state_dict(), bundle / "models/model.pt")
        renew(bundle)
    files = {"meta_file": str(bundle / "configs/metadata.json"), "config_file": str(bundle / "configs/inference.yaml")}
    options = {"net_id": "network_def", "bundle_root": str(bundle), **files}
    verify_net_in_out(**options, device="cpu", n=2)
    options |= {"ckpt_file": str(bundle / "models/model.pt"), "use_trace": True, "input_shape": [1, 1, 160, 160]}
    ckpt_export(**options, filepath=str(tmp_path / "model.ts"))
    slices = torch.rand(2, 1, 192, 64)
    expected = with_weights(network_in(bundle), bundle).eval()(slices)
    torch.testing.assert_close(torch.jit.load(tmp_path / "model.ts")(slices), expected, atol=1e-3, rtol=0)
    onnx_export(**options, filepath=str(tmp_path / "monai.onnx"))
    onnx.checker.check_model(tmp_path / "monai.onnx")


def test_unpooling_follows_the_switches():
    features = torch.randn(2, 3, 8, 12).to(memory_format=torch.channels_last)
    pooled, switches = functional.max_pool2d(features, 2, return_indices=True)
    assert torch.equal(unpool(pooled, switches), functional.max_unpool2d(pooled, switches, 2))


@pytest.mark.parametrize("factor", [1, 2, 16])
def test_a_deconvolution_starts_bilinear(factor):
    features = torch.rand(1, 2, 5, 6)
    inner = np.s_[..., factor:-factor, factor:-factor]
    expected = functional.interpolate(features, scale_factor=factor, mode="bilinear")
    torch.testing.assert_close(deconvolution(2, factor)(features)[inner], expected[inner])


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_label_map_becomes_its_ordered_boundaries(seed):
    rng = np.random.default_rng(seed)
    depths = np.cumsum(rng.integers(15, 45, (3, 32)), axis=0)
    labels = (np.arange(160)[:, None] >= depths[:, None]).sum(axis=0)
    labels = np.where(rng.random(labels.shape) < 0.05, rng.integers(0, 4, labels.shape), labels)
    layers = 6.0 * functional.one_hot(torch.from_numpy(labels)).permute(2, 0, 1)[None]
    logits = {"layers": layers, "contact": torch.ones(1, 32), "fibroglandular": torch.zeros(1, 160, 32)}
    pred = _probabilities(logits, lit=torch.ones(1, 1, 160, 32, dtype=torch.bool))[0].numpy()
    beneath = np.array([pred[k + 1 : 5].sum(axis=0) for k in (1, 2, 3)])
    assert pred.min() > -1e-5
    assert np.diff(beneath, axis=1).min() > -1e-5
    assert np.abs(centre_and_spread(beneath)[0] - depths).mean() < 0.3


def test_the_layer_loss_is_cross_entropy_and_forgives_what_is_unknown():
    row, seen = torch.arange(8.0)[:, None] + 0.5, torch.ones(1, 8, 1, dtype=torch.bool)
    logits, labels = torch.randn(1, 4, 8, 1), torch.arange(8).view(1, 8, 1) // 2
    whole = allowed_layers(row - torch.tensor([2.0, 4, 6]).view(1, 3, 1, 1))
    torch.testing.assert_close(layer_loss(logits[:, None], whole, seen), functional.cross_entropy(logits, labels))
    partial = allowed_layers(row - torch.tensor([2.0, torch.nan, torch.inf]).view(1, 3, 1, 1))
    assert partial[0, :, 0, 0].tolist() == [True, False, False, False]
    assert partial[0, :, 7, 0].tolist() == [False, True, True, False]


def test_a_few_edge_pixels_weigh_as_much_as_all_others():
    edges = torch.zeros(1, 10, 10, dtype=torch.bool)
    edges[0, 4] = True
    logits = torch.zeros(1, 1, 10, 10, requires_grad=True)
    edge_loss(logits, edges, ~edges).backward()
    assert logits.grad[0][edges].sum() == pytest.approx(-logits.grad[0][~edges].sum().item())


def test_the_optimiser_has_the_papers_settings(cases_dir, tmp_path, vgg_file):
    parser = briefly(tmp_path, cases_dir, vgg_weights=vgg_file).workflow().parser
    main, sides = parser.get_parsed_content("optimizer").param_groups
    assert (main["lr"], sides["lr"]) == (0.01, 1e-6)
    assert {(group["momentum"], group["weight_decay"]) for group in (main, sides)} == {(0.9, 5e-4)}
    assert set(sides["params"]) == set(parser.get_parsed_content("network").sides.parameters())
