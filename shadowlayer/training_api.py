"""What training code needs of the package, so that it reads, prepares and measures scans exactly as `parse` does.

The MONAI bundle imports this module, the names in `shadowlayer` itself, and `errors`, `bundle`, `phantom` and
`resampling`. Whatever else is in the package can be rearranged without touching the bundle.

| To | Use |
|---|---|
| Find and read scans, label files and tables | `find_scans`, `decode`, `read_label_file`, `on_grid`, `read_rows` |
| Prepare a scan for a layer network | `screened`, `prepare`, and the grid's `SLICE_SIZE`, `ROW_MM` and `COLUMN_MM` |
| Apply one, and make a result | `read_views`, `estimate_transmission`, `assemble` |
| Prepare frames for a shadow or a screening network | `unit_frames`, `FRAME_SIZE`, `screening_network` |
| Write results and folders | `Run`, `staged` |
"""

from shadowlayer.cohort.runs import Run
from shadowlayer.cohort.user_tables import CaseMetadata, facts_of, read_rows, some_of
from shadowlayer.core.file_names import (
    CASE_FILE,
    EXCLUDED_FILE,
    FIBROGLANDULAR_FILE,
    LAYERS_FILE,
    RESULT_FILE,
    SCAN_FILE,
)
from shadowlayer.core.geometry import WHOLE_BREAST_WIDTH_MM, FileGrid, Geometry, Triple
from shadowlayer.core.labels import BOUNDARIES, Layer
from shadowlayer.cpus import usable_cpus
from shadowlayer.inference.grid import COLUMN_MM, ROW_MM, SLICE_SIZE, TISSUE_GREY, prepare
from shadowlayer.inference.shadowing import estimate_transmission
from shadowlayer.inference.signature import FIBROGLANDULAR, SIZE_MULTIPLE, Predict
from shadowlayer.inference.views import View, mean_fibroglandular, read_views
from shadowlayer.io.records import read_record
from shadowlayer.io.result_file import holds_corrections, load_scan
from shadowlayer.io.staging import staged
from shadowlayer.layers.annotations import REJECTED
from shadowlayer.layers.measurements import density_of_label_maps
from shadowlayer.layers.parser import assemble
from shadowlayer.networks import NETWORK_THREADS
from shadowlayer.phantom.noise import smoothstep
from shadowlayer.readers import screening_network
from shadowlayer.readers.formats import decode
from shadowlayer.readers.label_files import LabelFile, on_grid, read_label_file
from shadowlayer.readers.masks import is_mask
from shadowlayer.readers.names import image_suffix, is_dicom, scan_name, scans_in
from shadowlayer.readers.padding import drawn_share
from shadowlayer.readers.reader import count_given_steps, parse_options
from shadowlayer.readers.screening_network import BREAST, COLUMNS, INPUT_SIZE, INVERTED, PROBE_EDGE, ROWS, SKIN
from shadowlayer.readers.sources import find_scans
from shadowlayer.screening.screen import screen_blanked, screened
from shadowlayer.shadows.frames import FRAME_SIZE, SCORE, apply_method, centred_score, unit_frames

__all__ = [
    "BOUNDARIES",
    "BREAST",
    "CASE_FILE",
    "COLUMNS",
    "COLUMN_MM",
    "EXCLUDED_FILE",
    "FIBROGLANDULAR",
    "FIBROGLANDULAR_FILE",
    "FRAME_SIZE",
    "INPUT_SIZE",
    "INVERTED",
    "LAYERS_FILE",
    "NETWORK_THREADS",
    "PROBE_EDGE",
    "REJECTED",
    "RESULT_FILE",
    "ROWS",
    "ROW_MM",
    "SCAN_FILE",
    "SCORE",
    "SIZE_MULTIPLE",
    "SKIN",
    "SLICE_SIZE",
    "TISSUE_GREY",
    "WHOLE_BREAST_WIDTH_MM",
    "CaseMetadata",
    "FileGrid",
    "Geometry",
    "LabelFile",
    "Layer",
    "Predict",
    "Run",
    "Triple",
    "View",
    "apply_method",
    "assemble",
    "centred_score",
    "count_given_steps",
    "decode",
    "density_of_label_maps",
    "drawn_share",
    "estimate_transmission",
    "facts_of",
    "find_scans",
    "holds_corrections",
    "image_suffix",
    "is_dicom",
    "is_mask",
    "load_scan",
    "mean_fibroglandular",
    "on_grid",
    "parse_options",
    "prepare",
    "read_label_file",
    "read_record",
    "read_rows",
    "read_views",
    "scan_name",
    "scans_in",
    "screen_blanked",
    "screened",
    "screening_network",
    "smoothstep",
    "some_of",
    "staged",
    "unit_frames",
    "usable_cpus",
]
