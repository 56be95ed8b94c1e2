"""The program that a `Job` runs. It is given the job's folder, and needs nothing of Slicer's."""

import json
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

REQUEST_FILE = "request.json"
EVENTS_FILE = "events.jsonl"
READY_FILE = "ready"
"""Appears once the inputs are whole. They are written while this process starts."""


def main(folder: Path) -> None:
    """Do one task, and write its progress and its outcome or error as lines of JSON.

    Args:
        folder: The job's folder, which holds the request and the inputs.
    """
    request = json.loads((folder / REQUEST_FILE).read_bytes())
    threading.Thread(target=_stop_when_withdrawn, args=(folder / REQUEST_FILE,), daemon=True).start()
    with (folder / EVENTS_FILE).open("a", buffering=1) as events:

        def tell(**event: Any) -> None:
            events.write(json.dumps(event) + "\n")

        from shadowlayer import ShadowLayerError
        from ShadowLayerLib.tasks import TASKS, load_libraries

        load_libraries()
        while not (folder / READY_FILE).exists():
            time.sleep(0.005)
        try:
            task = TASKS[request.pop("task")]
            tell(outcome=task(folder, lambda step, done: tell(step=step, done=done), **request))
        except ShadowLayerError as error:
            tell(error=[part if isinstance(part, str) else vars(part) for part in error.args])
        except MemoryError:
            tell(error=["there is not enough memory; close other scans or programs and try again"])


def _stop_when_withdrawn(request: Path) -> None:
    """PythonSlicer is a launcher, and killing it would leave this process running."""
    while request.exists():
        time.sleep(0.05)
    os._exit(1)


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    import ShadowLayerLib  # noqa: F401  It finds the `shadowlayer` package.

    main(Path(sys.argv[1]))
