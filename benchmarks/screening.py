"""What screening makes of real breast images, of altered copies of them, and of other organs."""

import argparse
import csv
import io
import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import shadowlayer
from shadowlayer.bundle import SCREENING
from shadowlayer.core.geometry import FileGrid, Geometry
from shadowlayer.core.scan import Scan
from shadowlayer.networks import OnnxNetwork
from shadowlayer.phantom import make_phantom
from shadowlayer.readers import screening_network
from shadowlayer.readers.orientation import orient
from shadowlayer.screening.screen import screened
from tables import write_table

WHOLE_BREAST_PIXEL_MM = (0.21, 0.5)
ORGAN_PIXEL_MM = (0.1, 0.1)
KEPT_WITHIN_POINTS = 5
PRESETS = ("plain", "faint", "filtered", "dated", "compounded", "varied")
MENU = ("B  12 MHz", "Gn 54", "DR 66", "D 4.0 cm", "FR 31", "Map F/0", "MI 0.9")


def scan_of(pixels: np.ndarray, pixel_mm: tuple[float, ...]) -> Scan:
    """Wrap a 2D image as `read` would, with its top assumed."""
    return replace(Scan.from_array(pixels[None], (1.0, pixel_mm[0], pixel_mm[1])), top_is_assumed=True)


def with_text(pixels: np.ndarray, margins: tuple[int, int, int, int], grey: int) -> np.ndarray:
    """Draw a banner that touches the image and, given side margins, menus. Training draws its screens by other code."""
    top, bottom, left, right = margins
    screen = Image.fromarray(np.pad(pixels, ((top, bottom), (left, right)), constant_values=grey))
    draw = ImageDraw.Draw(screen)
    font = ImageFont.load_default(max(8, top // 3))
    draw.text((4, 1), "GENERAL HOSPITAL   12/03/2021 10:41", 255, font)
    draw.text((4, top), "Quixote, Dulcinea   MRN 7734190   Breast", 255, font, anchor="ld")
    if right:
        for line, words in enumerate(MENU):
            draw.text((screen.width - right + 6, top + line * top // 2), words, 230, font)
        for row in range(top, top + len(pixels) // 2):
            draw.line((left // 3, row, left // 2, row), 255 - 510 * (row - top) // len(pixels))
        for column in range(10, screen.width - 60, 90):
            draw.rectangle((column, screen.height - bottom + 8, column + 60, screen.height - 4), 110)
    return np.asarray(screen)


def screenshot(pixels: np.ndarray, grey: int = 0) -> np.ndarray:
    """Set an image among menus."""
    rows, columns = pixels.shape
    return with_text(pixels, (rows // 6, rows // 7, columns // 8, columns // 5), grey)


def as_jpeg(pixels: np.ndarray) -> np.ndarray:
    """Compress an image with quality 80, and expand it again."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=80)
    return np.asarray(Image.open(file))


def under_gel(pixels: np.ndarray, rows: int, grey: float) -> np.ndarray:
    """Put noisy gel of this mean grey, under a bright line, above an image."""
    gel = np.random.default_rng(0).rayleigh(grey / 1.25, (rows, pixels.shape[1]))
    gel[:2] += 150
    return np.vstack([gel.clip(0, 255).astype(np.uint8), pixels])


# Each takes the pixels and the rows in a millimetre.
ALTERATIONS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "inverted": lambda pixels, _: 255 - pixels,
    "top 5 mm cut off": lambda pixels, per_mm: pixels[round(5 * per_mm) :],
    "upside down": lambda pixels, _: pixels[::-1],
    "on its side": lambda pixels, _: pixels.T,
    "grey border": lambda pixels, _: np.pad(pixels, len(pixels) // 12, constant_values=128),
    "banner": lambda pixels, _: with_text(pixels, (len(pixels) // 8, 0, 0, 0), 30),
    "menus": lambda pixels, _: screenshot(pixels),
    "grey menus, JPEG": lambda pixels, _: as_jpeg(screenshot(pixels, 50)),
    "3 mm of dark gel": lambda pixels, per_mm: under_gel(pixels, round(3 * per_mm), 8),
    "8 mm of speckled gel": lambda pixels, per_mm: under_gel(pixels, round(8 * per_mm), 40),
}


def altered(scan: Scan, name: str) -> Scan:
    """Apply one of `ALTERATIONS` to a 2D image."""
    assert scan.spacing_mm is not None
    pixel_mm = scan.spacing_mm[1:]
    pixels = ALTERATIONS[name](scan.voxels[0], 1 / pixel_mm[0])
    return scan_of(pixels, pixel_mm[::-1] if name == "on its side" else pixel_mm)


def is_withheld(scan: Scan) -> bool:
    """Tell whether screening has withheld a scan's figures."""
    return bool(scan.acquisition.not_breast) or any(flag.code == "no_skin" for flag in scan.flags)


def density_of(scan: Scan, networks: shadowlayer.Networks) -> float | None:
    """Parse a scan for its density in percent, which may be withheld."""
    return shadowlayer.parse(scan, bundle=networks).measurements.density_percent


def write_breasts(title: str, scans: list[Scan], networks: shadowlayer.Networks) -> None:
    """Tabulate how often each alteration leaves the density as it was, has it withheld, or changes it."""
    rows: list[list[object]] = []
    unaltered = [density_of(scan, networks) for scan in scans]
    rows.append(["None", len(scans) - unaltered.count(None), unaltered.count(None), 0])
    for name in ALTERATIONS:
        found = [density_of(altered(scan, name), networks) for scan in scans]
        kept = np.sum(np.abs(np.array(found, float) - np.array(unaltered, float)) <= KEPT_WITHIN_POINTS)
        rows.append([name[0].upper() + name[1:], kept, found.count(None), len(scans) - kept - found.count(None)])
    write_table("screening", title, ["Alteration", "Density kept", "Density withheld", "Density changed"], rows)


def organ_images(folder: Path) -> list[Scan]:
    """Read up to 300 of a folder's images."""
    files = sorted(folder.iterdir())
    return [scan_of(grey(file), ORGAN_PIXEL_MM) for file in files[:: 1 + len(files) // 300]]


def organ_row(scans: list[Scan]) -> list[object]:
    """Give the share of images that are withheld as they are, cut to the tissue, and set among menus."""
    bare = [scan_of(screened(scan).voxels[0], ORGAN_PIXEL_MM) for scan in scans]
    ways = (scans, bare, [altered(scan, "menus") for scan in bare])
    return [len(scans), *(f"{np.mean([is_withheld(screened(scan)) for scan in shown]):.0%}" for shown in ways)]


def write_unseen(trial: Path, sets: dict[str, list[Scan]]) -> None:
    """Tabulate how many images of each set another screening network withholds."""
    with mock.patch.object(screening_network, "network", return_value=OnnxNetwork(trial, SCREENING)):
        rows = [[name, len(scans), sum(is_withheld(screened(scan)) for scan in scans)] for name, scans in sets.items()]
    write_table("screening", "not trained on", ["Left out of training", "Images", "Withheld"], rows)


def count_axes(volumes: list[Scan]) -> list[int]:
    """Count the 48 orders and flips of each volume's axes by whether the skin is found, mistaken or asked for."""
    counts: Counter[str] = Counter()
    orders = itertools.product(volumes, itertools.permutations(range(3)), itertools.product([1, -1], repeat=3))
    for scan, order, steps in orders:
        assert scan.spacing_mm is not None
        stored = scan.voxels[tuple(slice(None, None, step) for step in steps)].transpose(order)
        spacing_mm = tuple(scan.spacing_mm[axis] for axis in order[::-1])
        try:
            found = orient(stored, Geometry(FileGrid.upright(stored.shape[::-1], spacing_mm)), spacing_mm, None)
        except shadowlayer.ShadowLayerError:
            counts["refused"] += 1
        else:
            counts["right" if (order[2 - found.axes[1]], found.depth_reversed) == (1, steps[1] < 0) else "wrong"] += 1
    return [counts[outcome] for outcome in ("right", "wrong", "refused")]


def sweep_volume(files: list[Path]) -> Scan:
    """Fill the public sweep's 200 steps from the nearest of its slices."""
    steps = np.array([int(file.stem.split("_")[1]) for file in files])
    nearest = np.abs(np.arange(steps.max() + 1)[:, None] - steps).argmin(axis=1)
    return Scan.from_array(np.stack([grey(file) for file in files])[nearest], (0.85, *WHOLE_BREAST_PIXEL_MM))


def grey(file: Path) -> np.ndarray:
    """Read a 2D image as `uint8`."""
    return np.asarray(Image.open(file).convert("L"))


def hand_held(folder: Path, folds: list[int]) -> list[Scan]:
    """Read these folds of a set that has `images/` and `cases.csv`."""
    cases = csv.DictReader((folder / "cases.csv").read_text().splitlines())
    return [
        scan_of(grey(folder / f"images/{case['name']}.png"), (float(case["pixel_mm"]),) * 2)
        for case in cases
        if int(case["fold"]) in folds
    ]


def phantom_slices(count: int) -> list[Scan]:
    """Simulate the middle slices of phantoms that were not trained on, with each scanner preset in turn."""
    phantoms = (make_phantom(1000 + n, shape=(1, 341, 433), look=PRESETS[n % len(PRESETS)]) for n in range(count))
    return [replace(phantom.scan, top_is_assumed=True) for phantom in phantoms]


def main() -> None:
    """Write the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hand-held", type=Path, nargs="*", default=[], help="folders with images/ and cases.csv")
    parser.add_argument("--folds", type=int, nargs="*", default=[0], help="those that the network was not trained on")
    parser.add_argument("--whole-breast", type=Path, help="the public sweep's folder")
    parser.add_argument("--organ", nargs=2, action="append", metavar=("NAME", "FOLDER"), help="images of another organ")
    parser.add_argument("--phantoms", type=int, default=30, help="how many slices; a tenth as many volumes")
    parser.add_argument("--trial", type=Path, help="a bundle whose screening saw neither the sweep nor the first organ")
    options = parser.parse_args()
    files = sorted(options.whole_breast.glob("images/*")) if options.whole_breast else []
    sets = {
        "hand-held": [scan for folder in options.hand_held for scan in hand_held(folder, options.folds)],
        "whole-breast": [scan_of(grey(file), WHOLE_BREAST_PIXEL_MM) for file in files],
        "phantoms": phantom_slices(options.phantoms),
    }
    networks = shadowlayer.Networks()
    for title, scans in sets.items():
        if scans:
            write_breasts(title, scans, networks)
    seeds = range(1000, 1000 + options.phantoms // 10)
    volumes = {
        "The real whole-breast sweep": [sweep_volume(files)] if files else [],
        "Phantoms": [make_phantom(n, shape=(40, 200, 200), look=PRESETS[n % len(PRESETS)]).scan for n in seeds],
    }
    if rows := [[title, len(scans), *count_axes(scans)] for title, scans in volumes.items() if scans]:
        write_table("screening", "depth axis", ["Data", "Volumes", "Right", "Wrong", "Refused"], rows)
    if organs := {name: organ_images(Path(folder)) for name, folder in options.organ or ()}:
        header = ["Organ", "Images", "Withheld as they are", "Withheld when cropped", "Withheld among menus"]
        write_table("screening", "organs", header, [[name, *organ_row(scans)] for name, scans in organs.items()])
        if options.trial:
            first = next(iter(organs))
            write_unseen(options.trial, {"The whole-breast sweep": sets["whole-breast"], first: organs[first]})


if __name__ == "__main__":
    main()
