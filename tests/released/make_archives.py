"""Make the archives in this folder. It runs with release 0.4.0, not with this checkout: see README.md."""

import os
import runpy
import shutil
import subprocess
import sys
import tarfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import torch
from PIL import Image

import shadowlayer
from shadowlayer.bundle import LAYERS, SHADOWS, shipped_bundle

HERE = Path(__file__).resolve().parent
CONFIGS = shipped_bundle() / "configs"
TABLE = """name,patient,side,view,spacing
a.nrrd,P1,left,AP,
b.nrrd,P1,left,MED,
c.png,P2,right,,0.625 0.38333
"""
PAPER = {
    "width": 0.012,
    "vgg_weights": "$None",  # Random weights. MONAI would pass over a plain None.
    "epochs": 1,
    "steps_per_epoch": 500,
    "batch_size": 2,
    "learning_rate": 0.05,
}


def command(*words):
    subprocess.run([sys.executable, "-m", "shadowlayer", *words], check=True)


def corrected(result):
    result = result.pinned(1, (4.0, 8.0, 20.0)).pinned(2, [(3.0, 24.0, 10.0), (3.0, 25.0, 25.0)])
    labels = result.labels()
    labels[1:4, 40:50, 30:40] = 1
    gland = result.fibroglandular_mask()
    gland[5:7, 35:45, 10:20] = 1
    excluded = result.excluded_mask()
    excluded[2:6, 25:55, 15:28] = 1
    return result.painted(labels=labels, fibroglandular=gland, excluded=excluded)


def make_results():
    import SimpleITK as sitk

    from shadowlayer.io.training_case import save_training_case

    command("phantom", "-o", "phantoms", "--seed=1", "--count=2", "--size=64,120,8", "--extent=40,46,7.2")
    scan = shadowlayer.read("phantoms/phantom-0001/scan.nrrd")
    result = corrected(shadowlayer.parse(scan))
    result.save("corrected")
    save_training_case(result, scan.voxels, "case", patient="P1")

    Path("scans").mkdir()
    shutil.copyfile("phantoms/phantom-0001/scan.nrrd", "scans/a.nrrd")
    other = sitk.ReadImage("phantoms/phantom-0002/scan.nrrd")
    sitk.WriteImage(sitk.PermuteAxes(other[:, ::-1], (0, 2, 1)), "scans/b.nrrd", True)
    Image.fromarray(sitk.GetArrayFromImage(other)[4]).save("scans/c.png")
    Path("scans.csv").write_text(TABLE)
    command("parse", "scans", "-o", "cohort", "--table", "scans.csv")
    corrected(shadowlayer.load_result("cohort/a")).save("cohort/a")
    shadowlayer.load_result("cohort/c").pinned(1, (0.1, 9.0, 20.0)).save("cohort/c")
    command("parse", "scans", "-o", "cohort", "--table", "scans.csv")


def make_scene():
    sys.path.insert(0, str(shipped_bundle().parent / "tests/slicer"))
    from standin import application

    application.start()
    from standin import user

    import slicer
    from ShadowLayerLib.logic import ShadowLayerLogic

    logic = ShadowLayerLogic()
    user.load(Path("phantoms/phantom-0001/scan.nrrd").resolve())
    review = logic.open_result(Path("corrected"))
    review.patient = "P1"
    assert slicer.mrmlScene.WriteToMRB(str(Path("scene.mrb").resolve()))
    logic.close()


def repeating(tensor, generator):
    """A tensor of the same shape that repeats 13 random values, so that it packs into a few bytes."""
    values = torch.randn(13, generator=generator)
    values = (values - values.mean()) / values.std()
    return values.repeat(tensor.numel() // 13 + 1)[: tensor.numel()].reshape(tensor.shape).clone()


def with_repeating_weights(network):
    generator = torch.Generator().manual_seed(0)
    for name, parameter in network.named_parameters():
        if parameter.dim() > 1:
            parameter.data = repeating(parameter, generator) * 0.5 * parameter[0].numel() ** -0.5
        elif name.endswith("bias"):
            parameter.data = repeating(parameter, generator) * 0.1
    return network


def run_configs(*names, **options):
    files = [str(CONFIGS / name) for name in names]
    flags = [f"--{name}={value!r}" for name, value in options.items()]
    with patch.object(sys, "argv", ["monai.bundle", "run", f"--config_file={files!r}", *flags]):
        runpy.run_module("monai.bundle", run_name="__main__")


def make_bundles():
    from shadowlayer_monai.export import export_bundle
    from shadowlayer_monai.paper.networks import PixelNet
    from shadowlayer_monai.records import network_in
    from shadowlayer_monai.training import Trainer

    Path("frames").mkdir()
    for index, frame in enumerate(shadowlayer.read("scans/a.nrrd").voxels):
        Image.fromarray(frame).save(f"frames/{index}.png")
    brief = {"epochs": 1, "batch_size": 2, "dataset_dir": "frames", "network_def::widths": [4, 8]}
    run_configs("train_shadows.yaml", output_dir="shadow-bundle", steps_per_epoch=150, learning_rate=0.01, **brief)
    settings = [f"--set={name}={value}" for name, value in PAPER.items()]
    command("train", "phantoms", "-o", "paper-bundle", "--bundle=shadow-bundle", "--method=unet", *settings)
    command("evaluate", "phantoms", "-o", "paper-scores", "--bundle=paper-bundle")

    export_bundle(with_repeating_weights(network_in(shipped_bundle())), LAYERS, shipped_bundle(), "half")
    export_bundle(with_repeating_weights(network_in(shipped_bundle(), SHADOWS)), SHADOWS, "half", "default-bundle")
    export_bundle(with_repeating_weights(PixelNet(width=0.008)), LAYERS, "shadow-bundle", "deconvnet-bundle")

    save = Trainer._save

    def save_and_stop(trainer):
        save(trainer)
        raise KeyboardInterrupt

    with patch.object(Trainer, "_save", save_and_stop), suppress(SystemExit):
        brief = {"epochs": 2, "steps_per_epoch": 1, "batch_size": 2, "dataset_dir": "phantoms"}
        run_configs("train.yaml", bundle_root="default-bundle", output_dir="stopped-run", **brief)
    checkpoint = torch.load("stopped-run/checkpoints/loss.pt")
    checkpoint["network"] = torch.load("default-bundle/models/model.pt")
    generator = torch.Generator().manual_seed(1)
    for state in checkpoint["optimizer"]["state"].values():
        state["exp_avg"] = torch.empty_like(state["exp_avg"]).copy_(repeating(state["exp_avg"], generator) * 0.001)
        state["exp_avg_sq"] = state["exp_avg"] ** 2 + 1e-6
    torch.save(checkpoint, "stopped-run/checkpoints/loss.pt")


def pack(name, *members):
    def anonymous(member):
        is_log = "tensorboard" in member.name  # Their names hold the machine's.
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return None if is_log else member

    with tarfile.open(HERE / name, "w:xz", preset=9) as archive:
        for member in members:
            archive.add(member, filter=anonymous)


if __name__ == "__main__":
    assert shadowlayer.__version__ == "0.4.0"
    os.chdir(sys.argv[1])
    make_results()
    make_scene()
    make_bundles()
    pack("results-0.4.0.tar.xz", "phantoms", "corrected", "case", "scans", "scans.csv", "cohort", "scene.mrb")
    pack("bundles-0.4.0.tar.xz", "paper-bundle", "paper-scores", "default-bundle", "deconvnet-bundle", "stopped-run")
