"""How often `parse` turns or doubts an image that it should not, and how often it does when it should."""

import argparse
import csv
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

import shadowlayer
from shadowlayer.phantom import make_phantom
from shadowlayer.screening.screen import screened

Picture = tuple[np.ndarray, tuple[float, ...]]
"""Upright pixels, and their (row, column) spacing."""

VERDICTS = ("Upright", "Upright, with a doubt", "Withheld", "Wrong, with a doubt", "Wrong, unnoticed")
STORED: dict[str, tuple[Callable[[np.ndarray, tuple[float, ...]], Picture], tuple[int, bool]]] = {
    "upright": (lambda pixels, mm: (pixels, mm), (1, False)),
    "top 3 mm cut off": (lambda pixels, mm: (pixels[round(3 / mm[0]) :], mm), (1, False)),
    "upside down": (lambda pixels, mm: (pixels[::-1], mm), (1, True)),
    "transposed": (lambda pixels, mm: (pixels.T, mm[::-1]), (0, False)),
}


def verdict(pixels: np.ndarray, pixel_mm: tuple[float, ...], top: tuple[int, bool]) -> str:
    stored = shadowlayer.Scan.from_array(pixels[None], (1.0, pixel_mm[0], pixel_mm[1]))
    scan = screened(replace(stored, top_is_assumed=True))
    is_right = (scan.geometry.axes[1], scan.geometry.depth_reversed) == top
    is_doubted = any("may be" in warning for warning in (flag.message for flag in scan.flags))
    return VERDICTS[2 if scan.acquisition.not_breast else is_doubted if is_right else 4 - is_doubted]


def print_rows(title: str, pictures: list[Picture], ways: Iterable[str] = STORED) -> None:
    for way in ways:
        store, top = STORED[way]
        counts = Counter(verdict(*store(*picture), top) for picture in pictures)
        print(f"| {title}, {way} |", *(f"{counts[name]} |" for name in VERDICTS), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=Path, help="a folder with images/ and a cases.csv of name and pixel_mm")
    parser.add_argument("--fetal", type=Path, help="a folder of fetal frames, which are taken to be 100 mm deep")
    parser.add_argument("--phantoms", type=int, default=90)
    options = parser.parse_args()
    print("| Pictures |", *(f"{name} |" for name in VERDICTS), "\n|---|" + "---|" * len(VERDICTS))
    if options.pictures:
        cases = csv.DictReader((options.pictures / "cases.csv").read_text().splitlines())
        files = [(options.pictures / f"images/{case['name']}.png", float(case["pixel_mm"])) for case in cases]
        print_rows("Breast", [(shadowlayer.read(file).voxels[0], (mm, mm)) for file, mm in files])
    slices: list[Picture] = []
    for number in range(options.phantoms):
        scan = make_phantom(1000 + number, shape=(1, 682, 865), look=("plain", "faint", "filtered")[number % 3]).scan
        slices.append((scan.voxels[0], (0.073, 0.2)))
    print_rows("Phantom slices", slices)
    if options.fetal:
        frames = [shadowlayer.read(file).voxels[0] for file in sorted(options.fetal.iterdir())]
        print_rows("Fetal", [(frame, (100 / len(frame),) * 2) for frame in frames], ["upright"])


if __name__ == "__main__":
    main()
