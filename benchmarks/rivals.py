"""What a researcher would try first: a pixel classifier, trained on the traced pictures and scored on one fold.

Both rivals see the pictures in square pixels of 0.3125 mm, and ignore pixels whose layer the tracing leaves open.
nnU-Net runs in an environment of its own, whose interpreter is --nnunet-python. Budgets are processor time.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import torch
from monai import transforms
from monai.networks.nets import BasicUNet
from PIL import Image
from torch.nn import functional

from shadowlayer.bundle import shipped_bundle
from shadowlayer.inference.grid import ROW_MM, SLICE_SIZE
from shadowlayer.resampling import resize_plane
from shadowlayer_monai.data.tracings import Tracing, list_tracings
from traced import print_row

IGNORED = 4


def picture_and_classes(tracing: Tracing) -> tuple[np.ndarray, np.ndarray]:
    """Classes are 0 to 3, from the fat down."""
    pixels = tracing.read().voxels[0]
    rows, columns = np.rint(np.multiply(pixels.shape, tracing.pixel_mm / ROW_MM)).astype(int)
    depths, row = tracing.depths(columns)[:, None] * rows, np.arange(rows)[:, None] + 0.5
    numbers = np.arange(3)[:, None, None]
    least, most = np.where(row >= depths, numbers + 1, 0).max(axis=0), np.where(row < depths, numbers, 3).min(axis=0)
    return resize_plane(pixels, (rows, columns)), np.where(least == most, least, IGNORED).astype(np.uint8)


def line_errors(tracings: list[Tracing], label_maps: list[np.ndarray]) -> list[list[float]]:
    """A boundary's depth is the count of pixels above it in class, which forgives stray ones."""
    errors: list[list[float]] = [[], [], []]
    for tracing, classes in zip(tracings, label_maps, strict=True):
        traced = tracing.depths(classes.shape[1]).clip(0, 1) * len(classes)
        for k in tracing.confident_lines:
            errors[k].append(ROW_MM * float(np.nanmean(np.abs((classes <= k).sum(axis=0) - traced[k]))))
    return errors


def basic_unet(training: list[Tracing], scored: list[Tracing], seconds: float) -> list[np.ndarray]:
    """With flips, zooms and changes of contrast, cross-entropy, and Adam on a cosine schedule."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    keys = ("image", "label")
    augment = transforms.Compose(
        [
            transforms.RandFlipd(keys, 0.5, 1),
            transforms.RandZoomd(keys, 0.8, 0.8, 1.25, mode=("bilinear", "nearest"), keep_size=False),
            transforms.RandAdjustContrastd("image", 0.5, (0.7, 1.4)),
            transforms.RandSpatialCropd(keys, (-1, 128)),
            transforms.ResizeWithPadOrCropd(keys, (4 * SLICE_SIZE, 128), method="end"),
        ]
    ).set_random_state(0)
    # Padding is 0, so the ignored class is too while the labels are transformed.
    pairs = map(picture_and_classes, training)
    items = [{"image": image[None] / np.float32(255), "label": (classes[None] + 1) % 5} for image, classes in pairs]
    torch.manual_seed(0)
    network = BasicUNet(2, 1, 4).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer, rng, start = torch.optim.AdamW(network.parameters()), np.random.default_rng(0), time.process_time()
    while (done := (time.process_time() - start) / seconds) < 1:
        optimizer.param_groups[0]["lr"] = 1e-3 * (1 + np.cos(np.pi * done))
        batch = [augment(items[index]) for index in rng.integers(len(items), size=8)]
        image, label = (torch.stack([i[key].as_tensor()[:, :SLICE_SIZE] for i in batch]).to(device) for key in keys)
        with torch.autocast(device.type, torch.bfloat16):
            logits = network(image)
        functional.cross_entropy(logits.float(), label[:, 0].long() - 1, ignore_index=-1).backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.inference_mode():
        images = [torch.tensor(picture_and_classes(tracing)[0], device=device)[None, None] / 255 for tracing in scored]
        padded = [functional.pad(image, (0, 0, 0, max(0, SLICE_SIZE - image.shape[2]))) for image in images]
        return [network(x)[0].argmax(0)[: y.shape[2]].cpu().numpy() for x, y in zip(padded, images, strict=True)]


def nnunet(training: list[Tracing], scored: list[Tracing], seconds: float, python: str, work: Path) -> list[np.ndarray]:
    dataset = work / "raw/Dataset001_Layers"
    for folder, tracings in (("Tr", training), ("Ts", scored)):
        for tracing in tracings:
            name = tracing.picture.stem
            files = (dataset / f"images{folder}/{name}_0000.png", dataset / f"labels{folder}/{name}.png")
            for file, plane in zip(files, picture_and_classes(tracing), strict=True):
                file.parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(plane).save(file)
    labels = {"background": 0, "parenchyma": 1, "muscle": 2, "wall": 3, "ignore": IGNORED}
    description = {"channel_names": {"0": "US"}, "labels": labels, "numTraining": len(training), "file_ending": ".png"}
    (dataset / "dataset.json").write_text(json.dumps(description))
    folders = {f"nnUNet_{name}": str(work / name) for name in ("raw", "preprocessed", "results")}
    command = [python, str(Path(__file__).with_name("rivals_nnunet.py")), str(seconds), str(work / "predicted")]
    subprocess.run(command, env={**os.environ, **folders}, check=True)
    return [np.asarray(Image.open(work / "predicted" / tracing.picture.name)) for tracing in scored]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=Path, required=True)
    parser.add_argument("--minutes", type=float, required=True, help="of training, for each fold")
    parser.add_argument("--folds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--nnunet-python", help="run nnU-Net and not BasicUNet")
    parser.add_argument("--runs", type=Path, default=Path("runs/nnunet"))
    options = parser.parse_args()
    tracings, errors = list_tracings(options.pictures, shipped_bundle() / "recipe"), {}
    for fold in options.folds:
        training, scored = ([t for t in tracings if (t.fold == fold) == wanted] for wanted in (False, True))
        if options.nnunet_python:
            found = nnunet(training, scored, 60 * options.minutes, options.nnunet_python, options.runs / f"fold-{fold}")
        else:
            found = basic_unet(training, scored, 60 * options.minutes)
        errors[fold] = line_errors(scored, found)
        print_row(f"Fold {fold}", errors[fold])
    print_row("These folds together", [[error for own in errors.values() for error in own[k]] for k in range(3)])


if __name__ == "__main__":
    main()
