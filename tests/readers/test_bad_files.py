from dataclasses import replace

import nibabel
import numpy as np
import pytest
from PIL import Image

import dicom_files as dicom
import shadowlayer
from helpers import command, write_image, write_scan
from shadowlayer.errors import InputError

VOLUMES = [("a.nrrd", False), ("a.nrrd", True), ("a.mha", False), ("a.mha", True), ("a.nii", False), ("a.nii.gz", True)]
PICTURES = [("a.png", True), ("a.jpg", True), ("a.tif", False), ("a.tif", True)]
DAMAGE = {
    "half": lambda data: data[: len(data) // 2],
    "end": lambda data: data[:-400],
    "header": lambda data: data[:40],
    "text": lambda data: b"notes\n" * 200,
}


def saved(phantom, folder, name, compress):
    if (name, compress) in VOLUMES:
        return write_scan(folder / name, phantom.scan, compress=compress)
    Image.fromarray(phantom.scan.voxels[0]).save(folder / name, compression="tiff_lzw" if compress else None)
    return folder / name


def assert_refused(path, capfd, reason):
    with pytest.raises(InputError, match=reason) as refusal:
        shadowlayer.read(path)
    assert "\n" not in str(refusal.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(("name", "compress"), VOLUMES + PICTURES)
def test_a_cut_off_or_foreign_file_is_refused_in_one_line(phantom, tmp_path, capfd, name, compress, damage):
    path = saved(phantom, tmp_path, name, compress)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert_refused(path, capfd, "cut off, damaged")


@pytest.mark.parametrize("name", ["a.nrrd", "a.mha", "a.nii.gz"])
def test_damage_inside_compressed_data_is_noticed(phantom, tmp_path, capfd, name):
    path = saved(phantom, tmp_path, name, True)
    data = path.read_bytes()
    path.write_bytes(data[:90_000] + b"x" * 50 + data[90_050:])
    assert_refused(path, capfd, "damaged")


def test_what_is_no_image_file(tmp_path, capfd):
    (tmp_path / "empty.nrrd").touch()
    (tmp_path / "nothing").mkdir()
    (tmp_path / "notes.txt").write_text("notes")
    for name, reason in [
        ("empty.nrrd", "empty"),
        ("notes.txt", "not a DICOM file"),
        ("gone.nrrd", "No such file"),
        ("nothing", "folder holds no scans"),
    ]:
        assert_refused(tmp_path / name, capfd, reason)


def test_a_huge_file_is_refused_from_its_header(tmp_path, capfd):
    (tmp_path / "a.nrrd").write_text("NRRD0004\ntype: uint8\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\n\nx")
    assert_refused(tmp_path / "a.nrrd", capfd, "above the limit")


def test_a_series_is_not_a_volume(tmp_path, capfd):
    nibabel.Nifti1Image(np.ones((9, 9, 9, 1), "u1") * np.uint8([1, 2, 3]), np.eye(4)).to_filename(tmp_path / "a.nii")
    assert_refused(tmp_path / "a.nii", capfd, "series")
    header = "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 3 2 2\nkinds: domain domain time\nencoding: raw\n\n"
    (tmp_path / "a.nrrd").write_text(header + "abcdefghijkl")
    with pytest.raises(InputError, match="clip"):
        shadowlayer.parse(shadowlayer.read(tmp_path / "a.nrrd", spacing="9,9,9"))


@pytest.mark.parametrize("shape", [(30, 99, 99), (99, 99)])
def test_a_blank_image_is_refused(tmp_path, shape):
    path = write_image(tmp_path / "a.nrrd", np.full(shape, 7, "u1"), [0.4] * len(shape))
    with pytest.raises(InputError, match="blank"):
        shadowlayer.parse(shadowlayer.read(path))


def test_corrupt_files_of_every_format_get_one_line_each_under_a_memory_cap(phantom, tmp_path):
    """Seeded bytes of each header are overwritten, which makes absurd sizes and lengths, and each file is cut off."""
    resource, rng = pytest.importorskip("resource"), np.random.default_rng(0)
    small = replace(phantom, scan=replace(phantom.scan, voxels=phantom.scan.voxels[:4]))
    whole = [(name, saved(small, tmp_path, name, compress).read_bytes()) for name, compress in VOLUMES + PICTURES]
    for dataset in (dicom.invenia(small.scan), dicom.enhanced(small.scan), dicom.palette(small.scan)):
        whole.append(("a.dcm", dicom.save(dataset, tmp_path / "a.dcm").read_bytes()))
    paths = []
    for name, data in whole * 8:
        broken = np.frombuffer(data, "u1")[: len(data) // 2].copy()
        broken[rng.integers(0, 900 if name == "a.dcm" else 200, 3)] = rng.choice([57, 127, 255], 3)
        paths.append(tmp_path / f"{len(paths)}{name}")
        paths[-1].write_bytes(broken.tobytes())
    cap = (3 << 30, 3 << 30)
    done = command("shadows", *paths, "-o", tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, cap))
    assert (done.returncode, done.stdout) == (1, "")
    assert [line.split(": ")[:2] for line in done.stderr.splitlines()] == [["error", str(path)] for path in paths]
    assert "unexpected" not in done.stderr
