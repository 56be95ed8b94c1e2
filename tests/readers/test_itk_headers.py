"""What NRRD and MetaImage headers say beyond what ITK reads, and the paths that ITK cannot open."""

import bz2
import gc
import gzip
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import shadowlayer
from helpers import write_image, write_scan
from shadowlayer.errors import InputError, SpacingError
from shadowlayer.readers.formats import decode
from shadowlayer.readers.itk_files import decode_segmentation


@pytest.fixture(scope="module")
def frames(phantom):
    return phantom.scan.voxels[18:23]


def sizes(array):
    return " ".join(map(str, array.shape[::-1]))


def nrrd(folder, array, *lines, encoding="raw", data=None):
    head = ["NRRD0004", "type: uint8", f"dimension: {array.ndim}", f"sizes: {sizes(array)}", f"encoding: {encoding}"]
    (folder / "a.nrrd").write_bytes("\n".join([*head, *lines, "", ""]).encode() + (data or array.tobytes()))
    return folder / "a.nrrd"


def metaimage(folder, array, *lines):
    head = ["ObjectType = Image", f"NDims = {array.ndim}", f"DimSize = {sizes(array)}", "ElementType = MET_UCHAR"]
    (folder / "a.mha").write_bytes("\n".join([*head, *lines, "ElementDataFile = LOCAL", ""]).encode() + array.tobytes())
    return folder / "a.mha"


def plus_nrrd(folder, frames, code="MFA", kind="BRIGHTNESS"):
    is_colour = frames.ndim == 4
    return nrrd(
        folder,
        frames,
        f"kinds: {'vector ' * is_colour}domain domain list",
        "space dimension: 2",
        f"space directions: {'none ' * is_colour}(0.5,0) (0,0.2) none",
        f"ultrasound image orientation:={code}",
        f"ultrasound image type:={kind}",
    )


def plus_metaimage(folder, frames, code="MFA"):
    stamps = (f"Seq_Frame{index:04}_Timestamp = {index / 10}" for index in range(len(frames)))
    return metaimage(folder, frames, "ElementSpacing = 0.5 0.2 1", f"UltrasoundImageOrientation = {code}", *stamps)


def assert_clip(path, frames):
    scan = shadowlayer.read(path, spacing="0.5,0.2,0.9")
    assert np.array_equal(scan.voxels, frames)
    assert (scan.is_clip, scan.spacing_mm) == (True, None)


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_a_plus_sequence_is_a_clip_of_any_length(frames, tmp_path, count):
    assert_clip(plus_nrrd(tmp_path, frames[:count]), frames[:count])
    assert_clip(plus_metaimage(tmp_path, frames[:count]), frames[:count])
    assert_clip(metaimage(tmp_path, frames[:count, None], "Kinds = domain domain domain list"), frames[:count])


def test_a_plus_sequence_in_colour(frames, tmp_path):
    assert_clip(plus_nrrd(tmp_path, np.repeat(frames[..., None], 3, axis=3)), frames)


@pytest.mark.parametrize("write", [plus_nrrd, plus_metaimage])
@pytest.mark.parametrize("code", ["MF", "UFA", "MN", "UND", "FM", "FU", "NM", "NU"])
@pytest.mark.parametrize("count", [1, 5])
def test_the_skin_is_where_plus_says_the_probe_is(frames, tmp_path, write, code, count):
    stored = frames[:count, ::-1] if "N" in code else frames[:count]
    scan = shadowlayer.read(write(tmp_path, stored.swapaxes(1, 2) if code[0] in "FN" else stored, code))
    assert np.array_equal(scan.voxels, frames[:count])
    assert not scan.top_is_assumed


def test_a_volume_that_plus_reconstructed_is_not_in_the_probes_axes(phantom, tmp_path):
    lines = ["ElementSpacing = 0.53 0.22 0.91", "UltrasoundImageOrientation = MFA", "Kinds = domain domain domain"]
    scan = shadowlayer.read(metaimage(tmp_path, phantom.scan.voxels[:, ::-1], *lines))
    assert np.array_equal(scan.voxels, phantom.scan.voxels)


def test_radio_frequency_samples_are_no_image(frames, tmp_path):
    with pytest.raises(InputError, match="radio-frequency"):
        shadowlayer.read(plus_nrrd(tmp_path, frames, "FM", "RF_IQ_LINE"))


@pytest.mark.parametrize("count", [2, 3, 4, 5])
@pytest.mark.parametrize("list_is_first", [True, False])
def test_a_list_of_different_volumes_is_refused(phantom, tmp_path, count, list_is_first):
    volumes = np.stack([phantom.scan.voxels[start : start + 6] for start in range(count)], axis=3 * list_is_first)
    kinds = "list domain domain domain" if list_is_first else "domain domain domain list"
    with pytest.raises(InputError, match="series"):
        shadowlayer.read(nrrd(tmp_path, volumes, f"kinds: {kinds}"))


@pytest.mark.parametrize("count", [2, 3])
def test_a_list_of_copies_is_one_volume(frames, tmp_path, count):
    path = nrrd(tmp_path, np.stack([frames] * count), "kinds: domain domain domain list", "spacings: 0.5 0.2 0.9 nan")
    scan = shadowlayer.read(path, depth_axis="+y")
    assert np.array_equal(scan.voxels, frames)
    assert (scan.is_clip, scan.spacing_mm) == (False, (0.9, 0.2, 0.5))


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_a_second_channel_may_be_opacity_but_no_other_volume(frames, tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_image(path, np.stack([frames, np.full_like(frames, 255)], axis=3), vector=True)
    assert np.array_equal(shadowlayer.read(path).voxels, frames)
    with pytest.raises(InputError, match="2 different images"):
        shadowlayer.read(write_image(path, np.stack([frames, frames[::-1]], axis=3), vector=True))


@pytest.mark.parametrize(
    ("unit", "mm"),
    [("centimeter", 10), ("Centimetres", 10), ("meters", 1000), ("\N{MICRO SIGN}m", 0.001), ("millimetre", 1), ("", 1)],
)
def test_units_by_symbol_or_by_name(frames, tmp_path, unit, mm):
    x, y, z = np.divide((0.5, 0.2, 0.9), mm)
    units = f'"{unit}" ' * 3
    in_space = ["space: LPS", f"space directions: ({x},0,0) (0,{y},0) (0,0,{z})", f"space units: {units}"]
    for lines in ([f"spacings: {x} {y} {z}", f"units: {units}"], in_space):
        scan = shadowlayer.read(nrrd(tmp_path, frames, *lines), depth_axis="+y")
        assert scan.spacing_mm == pytest.approx((0.9, 0.2, 0.5))
    path = metaimage(tmp_path, frames, f"ElementSpacing = {x} {y} {z}", f"DistanceUnits = {unit or '?'}")
    assert shadowlayer.read(path, depth_axis="+y").spacing_mm == pytest.approx((0.9, 0.2, 0.5))


def test_each_axis_of_space_has_its_own_unit(frames, tmp_path):
    lines = ["space: LPS", "space directions: (0,0.05,0) (0,0,200) (0.9,0,0)", 'space units: "mm" "cm" "um"']
    scan = shadowlayer.read(nrrd(tmp_path, frames, *lines), depth_axis="+y")
    assert scan.spacing_mm == pytest.approx((0.9, 0.2, 0.5))


def test_an_unknown_unit_is_not_taken_for_mm(frames, tmp_path):
    path = nrrd(tmp_path, frames[0], "spacings: 0.5 0.2", 'units: "pixel" "pixel"')
    with pytest.raises(SpacingError, match="no known length"):
        shadowlayer.parse(shadowlayer.read(path))


def test_what_is_sound_but_unsupported_is_not_called_damaged(frames, tmp_path):
    with pytest.raises(InputError, match=r"^its encoding, bzip2, is not supported"):
        shadowlayer.read(nrrd(tmp_path, frames, encoding="bz2", data=bz2.compress(frames.tobytes())))
    with pytest.raises(InputError, match=r"^its axes differ in number from those of its space"):
        shadowlayer.read(nrrd(tmp_path, frames[0], "space: LPS", "space directions: (0.5,0,0) (0,0,0.2)"))


def test_the_voxels_outlive_the_reader_and_may_be_changed(phantom, scan_file):
    part = shadowlayer.read(scan_file).voxels[10:]
    gc.collect()
    sitk.Image(phantom.scan.voxels.shape[::-1], sitk.sitkUInt8)  # It would take the freed memory, and clear it.
    assert np.array_equal(part, phantom.scan.voxels[10:])
    assert part.flags.writeable


@pytest.mark.parametrize("may_link", [True, False])
@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd"])
def test_itk_is_given_only_ascii_paths_as_it_needs_on_windows(phantom, tmp_path, monkeypatch, suffix, may_link):
    def refuse_link(*_):
        raise OSError("a required privilege is not held")

    def set_ascii_name(reader, name, set_name=sitk.ImageFileReader.SetFileName):
        assert name.isascii()
        assert Path(name).read_bytes().isascii() or suffix in (".nrrd", ".mha")
        set_name(reader, name)

    write_scan(tmp_path / f"in/scan{suffix}", phantom.scan)
    folder = (tmp_path / "in").rename(tmp_path / "Müller")
    monkeypatch.setattr(sitk.ImageFileReader, "SetFileName", set_ascii_name)
    if not may_link:
        monkeypatch.setattr(Path, "symlink_to", refuse_link)
    assert np.array_equal(shadowlayer.read(folder / f"scan{suffix}").voxels, phantom.scan.voxels)


def test_overlapping_segments_come_back_as_layers(phantom, tmp_path):
    layers = np.stack([phantom.labels[:3] == label for label in range(5)], axis=3).astype("u1")
    path = nrrd(tmp_path, layers, "kinds: list domain domain domain", "Segment0_Name:=Fat")
    arrays, grid, fields = decode_segmentation(path)
    assert np.array_equal(np.stack(arrays, axis=3), layers)
    assert (grid.size, fields["Segment0_Name"]) == ((180, 210, 3), "Fat")
    assert decode_segmentation(nrrd(tmp_path, layers[..., 0])) is None


@pytest.mark.parametrize(("dtype", "name"), [("u1", "uint8"), (">i2", "short"), ("<u2", "ushort"), (">f8", "double")])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("after", [b"", b"\n", b"some words after the end"])
def test_a_gzipped_nrrd_has_the_values_that_itk_reads(frames, tmp_path, dtype, name, line_end, after):
    data = frames.astype(dtype).tobytes()
    endian = "big" if dtype[0] == ">" else "little"
    head = ["NRRD0004", f"type: {name}", "dimension: 3", f"sizes: {sizes(frames)}", f"endian: {endian}", "encoding: gz"]
    members = gzip.compress(data[:999], 1) + gzip.compress(data[999:], 1)
    (tmp_path / "a.nrrd").write_bytes(line_end.join([*head, "", ""]).encode() + members + after)
    assert np.array_equal(
        decode(tmp_path / "a.nrrd").array, sitk.GetArrayFromImage(sitk.ReadImage(tmp_path / "a.nrrd"))
    )


@pytest.mark.parametrize("damage", [lambda data: data[:-200], lambda data: data[:-8] + bytes(4) + data[-4:]])
def test_a_gzipped_nrrd_that_is_cut_off_or_fails_its_checksum_is_refused(frames, tmp_path, damage):
    with pytest.raises(InputError, match="cut off, damaged"):
        decode(nrrd(tmp_path, frames, encoding="gzip", data=damage(gzip.compress(frames.tobytes()))))
