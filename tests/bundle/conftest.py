import json

import numpy as np
import pytest
from PIL import Image

from shadowlayer.io.phantom_folder import save_phantom
from shadowlayer.phantom import make_phantom


@pytest.fixture(scope="session")
def volumes_dir(phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("volumes")
    save_phantom(phantom, folder / "one")
    return folder


@pytest.fixture(scope="session")
def pictures_dir(tmp_path_factory):
    """Four simulated pictures in two folds, with a full, a partial, an unknown and a "below" third line."""
    folder, labels = tmp_path_factory.mktemp("pictures"), {}
    (folder / "images").mkdir()
    x = (np.arange(200) + 0.5) / 200
    for number in range(4):
        picture = make_phantom(4100 + number, shape=(1, 250, 200), extent_mm=(1.0, 50.0, 40.0))
        Image.fromarray(picture.scan.voxels[0]).save(folder / f"images/p{number}.png")
        lines = [{"points": np.c_[x, depth[0] / 50].tolist(), "confidence": "high"} for depth in picture.boundaries_mm]
        lines[2] = [lines[2], {**lines[2], "points": lines[2]["points"][:90]}, "unknown", "below"][number]
        gland = {"polygons": [lines[0]["points"] + lines[1]["points"][::-1]], "holes": [], "confidence": "medium"}
        labels[f"p{number}"] = {"boundaries": lines, "fibroglandular": gland}
    (folder / "labels.json").write_text(json.dumps(labels))
    (folder / "cases.csv").write_text("name,fold,pixel_mm\n" + "".join(f"p{n},{n % 2},0.2\n" for n in range(4)))
    return folder


@pytest.fixture(scope="session")
def cases_dir(tmp_path_factory):
    """Four short sweeps of three patients."""
    folder = tmp_path_factory.mktemp("cases")
    for number, name in enumerate(["ann_LAP", "ann_RAP", "bea", "cat"]):
        save_phantom(make_phantom(4200 + number, shape=(6, 160, 80), extent_mm=(6.0, 46.0, 60.0)), folder / name)
        (folder / name / "case.json").write_text(
            json.dumps({"format_version": 1, "patient": name[:3], "depth_axis": "+y"})
        )
    return folder
