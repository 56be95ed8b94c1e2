"""Frames as grey values in which echoes are bright."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.pixels import apply_color_lut, get_decoder, iter_pixels

from shadowlayer.errors import InputError
from shadowlayer.readers.decoded import to_grey
from shadowlayer.readers.dicom.frames import Frame
from shadowlayer.readers.dicom.headers import frame_count, numbers, sop_class

_UNDEFINED_LENGTH = 0xFFFFFFFF
_LOSSLESS_JPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)


def grey_frames(frames: list[Frame]) -> np.ndarray:
    """(frames, rows, columns). They are decoded one at a time, so colour never takes a volume's memory."""
    scales = [_rescale(frame) for frame in frames]
    # One rising scale for all frames changes nothing that is measured.
    must_rescale = len(set(scales)) > 1 or scales[0][0] < 0
    array = None
    for _, group in groupby(enumerate(frames), key=lambda pair: id(pair[1].header)):
        places = {frame.index: place for place, frame in group}
        header = frames[next(iter(places.values()))].header
        for index, grey in zip(range(frame_count(header)), _grey_frames_in(header), strict=True):
            if array is None:
                array = np.empty(
                    (len(frames), *grey.shape), np.float32 if must_rescale else grey.dtype.newbyteorder("=")
                )
            if index in places:
                slope, intercept = scales[places[index]]
                np.copyto(
                    array[places[index]],
                    grey * np.float32(slope) + np.float32(intercept) if must_rescale else grey,
                    "safe",
                )
    assert array is not None
    return array


def _rescale(frame: Frame) -> tuple[float, float]:
    pair = numbers(
        [frame.value("PixelValueTransformationSequence", f"Rescale{key}") for key in ("Slope", "Intercept")], 2
    )
    return (1.0, 0.0) if pair is None else (float(pair[0]), float(pair[1]))


def _grey_frames_in(header: Dataset) -> Iterable[np.ndarray]:
    path, syntax = Path(str(header.filename)), header.file_meta.get("TransferSyntaxUID")
    if syntax in uid.AllTransferSyntaxes and (syntax.is_encapsulated or "Multi-frame" in sop_class(header).name):
        _check_length(path, header)
    if syntax in _LOSSLESS_JPEG:
        return _through_itk(path, header)
    if syntax and not _can_decode(syntax):
        raise InputError(f"its compression, {syntax.name if syntax.type else 'a private one'}, is not supported")
    can_stream = header.preamble and syntax and not syntax.is_deflated
    return map(_to_grey(header), iter_pixels(path if can_stream else _whole(path)))


def _check_length(path: Path, header: Dataset) -> None:
    """Some decoders fill a cut-off frame with grey, and pydicom drops frames that the header does not count."""
    element = dcmread(path, defer_size=256, force=True).get_item(0x7FE00010, keep_deferred=True)
    frame_bytes = header.Rows * header.Columns * header.SamplesPerPixel * header.BitsAllocated // 8
    if element is None or (frame_count(header) + 1) * frame_bytes <= getattr(element, "length", 0) < _UNDEFINED_LENGTH:
        raise ValueError("the pixels are cut off, or are more than the header says")


def _can_decode(syntax: uid.UID) -> bool:
    try:
        return get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def _whole(path: Path) -> Dataset:
    dataset = dcmread(path, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        is_implicit, is_little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
    return dataset


def _to_grey(header: Dataset) -> Callable[[np.ndarray], np.ndarray]:
    """pydicom has turned YBR into RGB by now."""
    kind = header.PhotometricInterpretation
    if kind == "PALETTE COLOR":
        stored = np.arange(2**header.BitsAllocated, dtype=f"u{header.BitsAllocated // 8}")
        return to_grey(apply_color_lut(stored[None], header))[0].take
    if kind == "MONOCHROME1":
        white = -1 if header.PixelRepresentation else 2**header.BitsStored - 1
        return lambda frame: frame ^ white
    return to_grey if header.SamplesPerPixel > 1 else np.asarray


def _through_itk(path: Path, header: Dataset) -> Iterator[np.ndarray]:
    """Archives like lossless JPEG, which pydicom decodes only with a GPL plug-in. ITK applies palettes itself."""
    from shadowlayer.readers.itk_files import decode_with_gdcm

    return iter(decode_with_gdcm(path).reshape(-1, header.Rows, header.Columns))
