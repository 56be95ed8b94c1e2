"""What a scanner or a viewer draws on and around an image. The samples are those of `transforms.screening`."""

import string
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shadowlayer.resampling import resize_plane
from shadowlayer_monai.transforms.screening import RandAlterationd, Sample

_SCREEN_SIZE = (256, 192)
_LABELS = 400


class RandAnnotationsd(RandAlterationd):
    """Write a few words and calipers into the tissue. They change no answer."""

    def alter(self, sample: Sample) -> Sample:
        """Return the annotated image.

        Args:
            sample: Its `image` is a 2D array of grey values from 0 to 1.

        Returns:
            The new `image`, of the same shape.
        """
        image = sample["image"].copy()
        for _ in range(self.R.randint(3)):
            _write(self.R, image, self.R.randint(12, len(image)), self.R.randint(image.shape[1]), ink=1, most=50)
        for row, column in self.R.randint(3, np.subtract(image.shape, 3), (self.R.randint(5), 2)):
            image[row, column - 2 : column + 3] = 1
            image[row - 2 : row + 3, column] = 1
        return {"image": image}


class RandScreend(RandAlterationd):
    """Set the image in a plain border, under or over a banner, or among the menus of a screen."""

    def alter(self, sample: Sample) -> Sample:
        """Return the screen, and the box in which the image lies.

        Args:
            sample: Its `image` is a 2D array of grey values from 0 to 1.

        Returns:
            The screen as `image`, (256, 192); `box`, ((top, bottom), (left, right)) as shares of the screen's height
            and width; and `skin` as NaN.
        """
        kind = self.R.choice(["border", "banner", "menus"], p=[0.15, 0.4, 0.45])
        margins = self.R.uniform(0.14, (0.5, 0.5, 0.56, 0.56)) ** 2
        margins *= self.R.rand(4) < ((0.9, 0.25, 0.1, 0.1) if kind == "banner" else 0.85)
        height, width = _SCREEN_SIZE
        top, bottom, left, right = np.rint(margins * (height, height, width, width)).astype(int)
        rows = slice(top, height - bottom)
        columns = slice(left, width - right)
        grey = self.R.rand() if kind == "border" else self._ground()
        screen = np.full(_SCREEN_SIZE, grey, np.float32)
        if kind != "border":
            for panel in (screen[:, :left], screen[:, columns.stop :], screen[:top], screen[rows.stop :]):
                if panel.size:
                    self._fill(panel, sample["image"])
        if self.R.rand() < 0.1:
            screen[max(0, top - 1) : rows.stop + 1, max(0, left - 1) : columns.stop + 1] = self.R.rand()
        screen[rows, columns] = resize_plane(sample["image"], screen[rows, columns].shape)
        box = ((top / height, rows.stop / height), (left / width, columns.stop / width))
        return {"image": screen, "box": box, "skin": np.nan}

    def _ground(self) -> float:
        return self.R.choice([0, self.R.uniform(0, 0.35), self.R.rand()], p=[0.5, 0.35, 0.15])

    def _fill(self, panel: np.ndarray, image: np.ndarray) -> None:
        """Draw a ground, then buttons, grey scales, rulers and thumbnails, and then lines of text."""
        if self.R.rand() < 0.35:
            panel[:] = self._ground()
        height, width = panel.shape
        ink = self.R.uniform(0.6, 1) if panel[0, 0] < 0.55 else 0
        for kind in self.R.choice(
            ["button", "scale", "ruler", "thumbnail"], self.R.randint(4), p=[0.4, 0.25, 0.25, 0.1]
        ):
            corner = panel[self.R.randint(height) // 2 :, self.R.randint(width) :]
            if kind == "button":
                corner[: self.R.randint(3, 60), : self.R.randint(3, 60)] = self.R.uniform(0, 0.7)
            elif kind == "scale":
                bar = corner[: self.R.randint(30, 220), : self.R.randint(2, 8)]
                bar[:] = np.linspace(1, 0, len(bar))[:: self.R.choice([-1, 1]), None]
            elif kind == "ruler":
                corner[:: self.R.randint(6, 30), : self.R.randint(1, 5)] = ink
            else:
                thumbnail = corner[: self.R.randint(15, 40), : self.R.randint(15, 35)]
                thumbnail[:] = resize_plane(image, thumbnail.shape)
        share = self.R.rand() ** 1.5
        _write(self.R, panel, max(0, height - self.R.randint(4, 20)), self.R.randint(width) // 4, ink=ink, most=width)
        for row in range(self.R.randint(3), height, self.R.randint(6, 26)):
            for column in range(self.R.randint(4), width, self.R.randint(40, 120)):
                if self.R.rand() < share:
                    _write(self.R, panel, row, column, ink=ink, most=width)


def _write(random: np.random.RandomState, target: np.ndarray, row: int, column: int, *, ink: float, most: int) -> None:
    label = _labels()[random.randint(_LABELS)][: len(target) - row, : min(most, target.shape[1] - column)]
    place = target[row : row + len(label), column : column + label.shape[1]]
    place += label * (ink - place)


@cache
def _labels() -> list[np.ndarray]:
    """Lines of random text from 0 to 1, 3 to 19 pixels high. Drawing text for each sample would be slow."""
    rng = np.random.default_rng(0)
    font = ImageFont.load_default(20)
    letters = list(string.ascii_letters + string.ascii_uppercase + 2 * string.digits + 14 * " " + ".:/-%")
    labels = []
    for _ in range(_LABELS):
        text = "".join(rng.choice(letters, rng.integers(3, 30)))
        line = Image.new("L", (int(font.getlength(text)) + 2, 22))
        ImageDraw.Draw(line).text((0, -2), text, 255, font, stroke_width=int(rng.random() < 0.3))
        height = int(rng.triangular(3, 6, 20))
        width = 1 + int(line.width * height / line.height * rng.uniform(0.4, 1.1))
        labels.append(resize_plane(np.asarray(line), (height, width)).astype(np.float32) / 255)
    return labels
