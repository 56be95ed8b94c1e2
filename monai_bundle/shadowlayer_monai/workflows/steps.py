"""Small steps that the configs call, so that no logic lives in their strings.

A trained bundle keeps its own copy of the configs, so a name that is changed here needs `renew` in every such bundle.
"""

import inspect
from pathlib import Path

from monai.bundle import ConfigWorkflow

from shadowlayer.bundle import LAYERS, shipped_bundle
from shadowlayer.errors import BundleError, Option, OptionError
from shadowlayer_monai.engines.checkpoints import CHECKPOINTS
from shadowlayer_monai.engines.distributed import check_joined


def running_bundle() -> str:
    """Find the bundle whose config MONAI is running.

    A config is not told its own path, but the `ConfigWorkflow` that is evaluating it knows.

    Returns:
        The bundle's folder.

    Raises:
        BundleError: No workflow is at work, as under a bare `ConfigParser`, or its first config is in no bundle.
    """
    frame = inspect.currentframe()
    while frame is not None and not issubclass(type(frame.f_locals.get("self")), ConfigWorkflow):
        frame = frame.f_back
    if frame is None or (configs := frame.f_locals["self"].config_root_path.absolute()).name != "configs":
        raise BundleError("this config cannot tell which bundle it belongs to; give ", Option("bundle_root", "DIR"))
    return str(configs.parent)


def check_training(
    dataset_dir: object, pictures_dir: object, output_dir: str, cache_dir: str | Path | None = None
) -> None:
    """Refuse a run that has no data, or whose output would do harm.

    Args:
        dataset_dir: The config's entry.
        pictures_dir: Likewise.
        output_dir: Likewise.
        cache_dir: Likewise, if the run has a cache.

    Raises:
        OptionError: With the reason.
    """
    from shadowlayer_monai.workflows.export import COPIED  # Inference need not wait for ONNX to load.

    check_joined()
    output = Path(output_dir)
    if dataset_dir is None and not pictures_dir:
        raise OptionError(
            "there is nothing to train on; give ", Option("dataset_dir"), ", ", Option("pictures_dir"), " or both"
        )
    if (output / LAYERS.folder).exists():
        raise OptionError(f"{output} already holds a trained model; choose another output folder")
    if output.resolve().is_relative_to(shipped_bundle()):
        raise OptionError(f"{output} lies inside the shipped bundle; choose another output folder")
    taken = [name for name in (*COPIED, "scores.json") if (output / name).exists()]
    if taken and not (output / CHECKPOINTS).is_dir():
        raise OptionError(f"training would overwrite {', '.join(taken)} in {output}; choose another folder")
    if cache_dir and Path(cache_dir).resolve().is_relative_to(output.resolve()):
        raise OptionError(Option("cache_dir"), f" holds scans, so it may not lie in the new bundle {output}")


def check_numbers(learning_rate: object, **counts: object) -> None:
    """Refuse a schedule that torch would fail on with a traceback.

    Args:
        learning_rate: It must be above 0.
        **counts: Entries that must be whole numbers from 1 up.

    Raises:
        OptionError: One is not.
    """
    for name, count in counts.items():
        if not (isinstance(count, int) and count > 0):
            raise OptionError(Option(name), f" takes a whole number from 1 up, not {count!r}")
    if not (isinstance(learning_rate, int | float) and learning_rate > 0):
        raise OptionError(Option("learning_rate"), f" takes a number above 0, not {learning_rate!r}")
