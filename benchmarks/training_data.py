"""How much of a training step goes on data, and memory against the number of full-size volumes. Needs Linux."""

import argparse
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

_STEPS = 60


def measure(volumes: Path, output: Path) -> str:
    """In a fresh process. It skips the check of the data, which would refuse copies of one volume."""
    from ignite.engine import Events

    from shadowlayer_monai.workflows.crossvalidation import Run

    options = {"dataset_dir": str(volumes), "fold": None, "epochs": 1, "steps_per_epoch": _STEPS}
    parser = Run(output, options=options).workflow().parser
    start = time.perf_counter()
    trainer = parser.get_parsed_content("train::trainer")
    preparing = (time.perf_counter() - start) / len(list(volumes.iterdir()))
    clock: list[float] = []
    trainer.add_event_handler(
        Events.GET_BATCH_STARTED | Events.GET_BATCH_COMPLETED, lambda: clock.append(time.perf_counter())
    )
    trainer.run()
    starts, ends = clock[10::2], clock[11::2]  # The first steps warm up.
    step, data = (starts[-1] - starts[0]) / (len(starts) - 1), (sum(ends) - sum(starts)) / len(starts)
    status = Path("/proc/self/status").read_text()
    peak, own = (int(re.findall(rf"{name}:\s*(\d+)", status)[0]) / 1e6 for name in ("VmHWM", "RssAnon"))
    return f"{preparing:.1f} | {1000 * step:.0f} | {data / step:.0%} | {peak:.2f} | {own:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[2, 16])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        command = ["phantom", "-o", work, "--seed=3000", "--size=865,682,348"]
        subprocess.run([sys.executable, "-m", "shadowlayer", *command], check=True, stdout=sys.stderr)
        rows = []
        for count in options.counts:
            volumes = Path(work, f"volumes-{count}")
            for number in range(count):
                shutil.copytree(Path(work, "phantom-3000"), volumes / str(number), copy_function=os.link)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                rows.append(f"| {count} | {pool.submit(measure, volumes, Path(work, f'run-{count}')).result()} |")
    print("| Volumes | Preparing each, s | Step, ms | Of that, data | Peak GB | GB at the end, less mapped files |")
    print("|---|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
