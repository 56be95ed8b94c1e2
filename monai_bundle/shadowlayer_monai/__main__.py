"""`python -m shadowlayer_monai renew BUNDLE`, and the process that `shadowlayer train` and `evaluate` start."""

import warnings

import fire
from monai.bundle import run

from shadowlayer.errors import Option, command_line_option
from shadowlayer_monai.errors import report_in_one_line
from shadowlayer_monai.workflows.crossvalidation import cross_validate
from shadowlayer_monai.workflows.export import renew

_OWN_FLAGS = {
    "bundle_root": "bundle",
    "val_dataset_dir": "validation",
    "method": "method",
    "spacing": "spacing",
    "scanner": "scanner",
    "depth_axis": "depth_axis",
}


def _train_option(option: Option) -> str:
    """Word a config's entry as `shadowlayer train` takes it."""
    if option.name in _OWN_FLAGS:
        return command_line_option(Option(_OWN_FLAGS[option.name], option.value))
    return f"--set {option.name}" + ("" if option.value is None else f"={option.value}")


if __name__ == "__main__":
    report_in_one_line(_train_option)
    # MONAI warns against configs of unknown origin, and these are our own.
    warnings.filterwarnings("ignore", "parsing config_file")
    fire.Fire({"renew": renew, "run": run, "cross_validate": cross_validate}, name="shadowlayer_monai")
