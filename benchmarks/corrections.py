"""How long the Slicer module takes on a full-size volume: a correction, and each of its other steps.

It drives the module through Slicer's real scene and views, as tests/slicer does, so it needs the `dev` extra and the
GL libraries. A correction is timed from the mouse button's release until the label maps, the surfaces, the table and
the panel's density are all up to date. Drawing the views is not included: here that is done in software.
"""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np

from shadowlayer import Pin, Result
from shadowlayer.io.phantom_folder import save_scan
from shadowlayer.phantom import make_phantom
from shadowlayer.phantom.generator import INVENIA_SHAPE

TIMES: dict[str, list[tuple[float, float]]] = defaultdict(list)


@contextmanager
def timed(title: str) -> Iterator[None]:
    wall = time.perf_counter()
    cpu = time.process_time()
    yield
    TIMES[title].append((time.perf_counter() - wall, time.process_time() - cpu))


def strokes_across(result: Result, count: int) -> list[Pin]:
    """Evenly along the sweep, each up to 2 mm from the first boundary."""
    depth_mm = result.automatic.surfaces.depth_mm[0]
    (sweep_mm, _, lateral_mm) = result.scan.spacing_mm
    columns = np.arange(2, depth_mm.shape[1] - 2)
    pins = []
    for frame in np.linspace(3, len(depth_mm) - 4, count).astype(int):
        line_mm = (depth_mm[frame, columns] + 2 * np.sin(columns / 20 + frame / 30)).clip(1, 48)
        points = np.broadcast_arrays((frame + 0.4) * sweep_mm, line_mm, (columns + 0.5) * lateral_mm)
        pins.append(Pin.at(1, np.column_stack(points)))
    return pins


def measure(file: Path, scratch: Path, clicks: int) -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/slicer"))
    import_module("standin.application").start()
    hands = import_module("standin.user")
    scene = import_module("slicer").mrmlScene
    saved = str(scratch / "scene.mrb")

    def save_and_read(what: str) -> None:
        """No code of the module runs in either."""
        with timed(f"Slicer saves {what}"):
            assert scene.WriteToMRB(saved)
        scene.Clear()
        with timed(f"Slicer reads {what}"):
            assert scene.ReadFromMRB(saved)

    hands.load(file)
    save_and_read("a scene with the scan alone")
    scene.Clear()
    user = hands.User()
    volume = hands.load(file)
    with timed("Find layers, from the button to the density"):
        user.press("parse")
    review = user.review
    red = user.views.slices["Red"]
    rng = np.random.default_rng(0)
    scan = review.result.scan
    automatic = review.result.surfaces
    touching = np.argwhere(automatic.contact)

    def correct(title: str, *, as_stroke: bool = False, boundary: int | None = None) -> None:
        """At a random place, 2 to 8 mm from a random boundary."""
        (frame, column) = rng.choice(touching)
        index = boundary - 1 if boundary else int(rng.integers(3))
        depth_mm = np.clip(automatic.depth_mm[index, frame, column] + rng.choice([-1, 1]) * rng.uniform(2, 8), 1, 48)
        sweep_mm, lateral_mm = (np.array([frame, column]) + 0.5) * scan.spacing_mm[::2]
        along_mm = np.linspace(lateral_mm - 20, lateral_mm + 20, 20) if as_stroke else [lateral_mm]
        first, *others = user.pixels(*((sweep_mm, depth_mm, mm) for mm in along_mm))
        user.panel.choose_boundary(index + 1)
        red.mouse("LeftButtonPress", first)
        for pixel in others:
            red.mouse("MouseMove", pixel)
        before = review.result
        with timed(title):
            red.mouse("LeftButtonRelease", (first, *others)[-1])
        if review.result is before:
            raise SystemExit(f"{title} changed nothing")

    for _ in range(clicks):
        correct("A click")
    for _ in range(clicks // 3):
        correct("A stroke of 40 mm", as_stroke=True)
    for _ in range(clicks // 3):
        with timed("Undo"):
            user.key("Ctrl+Z")
    hands.paint(review.maps.excluded.node, "excluded", volume, np.s_[120:200, 100:380, 300:500])
    with timed("Taking in a painted-out block of 38 x 20 x 40 mm"):
        review.take_edits()
    for _ in range(clicks // 3):
        correct("A click with that block")
    for count in (10, 40):
        review.add_pins(strokes_across(review.result, count))
        for _ in range(clicks // 3):
            correct(f"A click after {count} strokes across the whole width", boundary=1)
    with timed("The coronal slab"):
        user.ui.slabBox.checked = True
    with timed("Export"):
        user.logic.export(review, scratch)
        hands.wait_until(lambda: not user.logic.job)
    user.leave()
    save_and_read("the scene with the result")
    with timed("The module takes up that scene"):
        user = hands.User()
        user.panel.select(*user.logic.parsed_volumes())
    if user.review.result.corrections != review.result.corrections:
        raise SystemExit("the scene came back with other corrections")
    user.leave()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scan", type=Path, help="a full-size volume; by default one is simulated")
    parser.add_argument("--clicks", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not options.scan:
            save_scan(make_phantom(1000, shape=INVENIA_SHAPE), Path(scratch, "scan.nrrd"))
        measure(options.scan or Path(scratch, "scan.nrrd"), Path(scratch), options.clicks)
    print("| Seconds | Times | Median | Slowest | CPU, without the child: median | Slowest |\n" + "|---" * 6 + "|")
    for title, times in TIMES.items():
        cells = [f"{summary(values):.3f}" for values in np.transpose(times) for summary in (np.median, np.max)]
        print(f"| {title} | {len(times)} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
