"""The files of `parse`."""

from dataclasses import asdict
from pathlib import Path

from shadowlayer.io.folders import publish, write_report
from shadowlayer.io.nrrd_writer import FIBROGLANDULAR_FILE, LAYERS_FILE, write_fibroglandular, write_layers
from shadowlayer.io.result_file import RESULT_FILE, write_result
from shadowlayer.layers.result import Result
from shadowlayer.report.layers import render_report


def save_result(result: Result, folder: Path) -> None:
    grid = result.scan.geometry.grid
    record = {
        "command": "parse",
        **asdict(result.measurements),
        "model": asdict(result.model),
        "shadow_model": asdict(result.transmission.model),
        "source_key": result.scan.source_key,
    }

    def write_label_maps(stage: Path) -> None:
        # One after the other, since each is held twice over at full size while it is written.
        write_layers(stage, result.labels(), grid)
        write_fibroglandular(stage, result.fibroglandular_mask(), grid)

    def write_rest(stage: Path) -> None:
        write_result(result, stage / RESULT_FILE)
        write_report(stage, render_report(result))

    publish(folder, [write_label_maps, write_rest], record, label_maps=(LAYERS_FILE, FIBROGLANDULAR_FILE))
