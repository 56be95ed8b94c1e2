"""Colour to grey, and telling a Doppler or elastography overlay from the tint of a B-mode image."""

from dataclasses import replace

import numpy as np

from shadowlayer.core.flags import Flag
from shadowlayer.core.scan import Scan

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as in DICOM, JPEG and Pillow.
_SAMPLED_FRAMES = 8

# Set by eye, on simulated overlays and on scanners' files with and without Doppler.
_MIN_CHROMA = 0.08  # Of the brightest value. JPEG's errors lie below it.
_MIN_LUMA = 0.06  # Of the brightest value. Darker pixels show no tint.
_TINT_BANDS = 32
_CELL_PIXELS = 4  # Calipers, text and outlines are thinner.
_MAX_OVERLAY_SHARE = 0.005


def to_grey(colour: np.ndarray) -> np.ndarray:
    """Take the luma of colour values. Grey that was stored as colour is unchanged.

    Args:
        colour: Shape (z, y, x, channels) or (y, x, channels), of grey, grey and alpha, RGB or RGBA.

    Returns:
        A new array of the same type, without the last axis.

    Example:
        >>> to_grey(np.array([[[90, 90, 90], [255, 0, 0]]], np.uint8)).tolist()
        [[90, 76]]
    """
    if colour.shape[-1] < 3:
        return colour[..., 0].copy()
    if colour.ndim == 3:
        return to_grey(colour[None])[0]
    grey = np.empty(colour.shape[:-1], colour.dtype)
    for target, frame in zip(grey, colour, strict=True):
        luma = frame[..., :3] @ _LUMA
        target[...] = luma if colour.dtype.kind == "f" else np.rint(luma)
    return grey


def sampled_indices(count: int) -> list[int]:
    """Choose the frames whose colour is kept.

    Args:
        count: How many frames there are.

    Returns:
        Up to eight indices, evenly spread and rising.
    """
    samples = min(count, _SAMPLED_FRAMES)
    return [(2 * sample + 1) * count // (2 * samples) for sample in range(samples)]


def sample_frames(colour: np.ndarray) -> np.ndarray:
    """Copy a few frames of a colour image, for `Scan.colour_samples`.

    Args:
        colour: Shape (z, y, x, channels) or (y, x, channels), of RGB or RGBA.

    Returns:
        Shape (samples, y, x, 3).
    """
    frames = colour.reshape(-1, *colour.shape[-3:])
    return frames[sampled_indices(len(frames)), ..., :3]


def checked_for_overlay(scan: Scan) -> Scan:
    """Withhold the figures of a scan whose tissue lies under colour, since its grey values there are no echoes.

    Args:
        scan: Already cropped to its tissue, so that a screen's colour bar and menus do not count.

    Returns:
        The scan. With an overlay it has the flag `colour_overlay`, and a reason in `acquisition.not_breast`.
    """
    if scan.colour_samples is None:
        return scan
    columns, rows, _ = scan.geometry.window
    share = float(np.mean([overlay_share(frame[rows, columns]) for frame in scan.colour_samples]))
    if share <= _MAX_OVERLAY_SHARE:
        return scan
    reason = scan.acquisition.not_breast or "Doppler or elastography colour hides its echoes"
    message = f"Colour, as of Doppler or elastography, covers {share:.0%} of the image. Use the plain B-mode image."
    return replace(
        scan,
        flags=(*scan.flags, Flag("colour_overlay", message)),
        acquisition=replace(scan.acquisition, not_breast=reason),
    )


def overlay_share(frame: np.ndarray) -> float:
    """Measure how much of a frame is solid colour that its brightness does not explain.

    A scanner may tint a B-mode image, in sepia for example, but then each brightness has one colour.

    Args:
        frame: RGB in any range, of shape (y, x, 3).

    Returns:
        The share of its area, from 0 to 1.
    """
    rows, columns = np.array(frame.shape[:2]) // _CELL_PIXELS
    frame = frame[: rows * _CELL_PIXELS, : columns * _CELL_PIXELS]
    if (frame[..., 1:] == frame[..., :1]).all():
        return 0.0
    rgb = np.nan_to_num(frame.astype(np.float32)).clip(0)
    rgb /= rgb.max() or 1
    luma = rgb @ _LUMA
    chroma = rgb[..., ::2] - rgb[..., 1:2]
    is_coloured = np.abs(chroma).max(axis=-1) > _MIN_CHROMA
    is_lit = luma > _MIN_LUMA
    # A faint tint passes for grey in all but the brightest pixels, so look for it at a lower chroma.
    is_tinted = 2 * np.count_nonzero(np.abs(chroma[is_lit]).max(axis=-1) > _MIN_CHROMA / 4) > is_lit.sum()
    if is_tinted:
        bands = (luma * _TINT_BANDS).astype(int)
        for band in np.unique(bands):
            in_band = bands == band
            chroma[in_band] -= np.median(chroma[in_band], axis=0)
        is_coloured = np.abs(chroma).max(axis=-1) > _MIN_CHROMA
    cells = is_coloured.reshape(rows, _CELL_PIXELS, columns, _CELL_PIXELS)
    return float(cells.all(axis=(1, 3)).mean())
