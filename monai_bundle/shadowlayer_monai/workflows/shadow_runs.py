"""What `train_shadows.yaml` does before and after its trainer runs."""

from collections.abc import Sequence, Sized
from pathlib import Path
from typing import Any

from ignite.engine import Engine, Events

from shadowlayer.bundle import SHADOWS
from shadowlayer.errors import InputError, Option, OptionError
from shadowlayer_monai.data.shadow_frames import Frame, ShadowCorpus
from shadowlayer_monai.metrics.score_files import SCORES_FILE
from shadowlayer_monai.metrics.shadows import BestEpoch
from shadowlayer_monai.networks.pretrained import start_shadows
from shadowlayer_monai.networks.shadows import ShadowNet
from shadowlayer_monai.workflows.cache import drop_default_cache
from shadowlayer_monai.workflows.export import export_bundle
from shadowlayer_monai.workflows.steps import check_numbers, check_training


def check_settings(dataset_dir: str | None, output_dir: str, cache_dir: str | None = None, **numbers: Any) -> None:
    """Check a run's settings before any image is read.

    Args:
        dataset_dir: The config's entry.
        output_dir: The new bundle's folder.
        cache_dir: Of prepared phantoms, if the run has any.
        **numbers: For `check_numbers`.

    Raises:
        OptionError: With what is wrong.
    """
    if dataset_dir is None:
        raise OptionError("there is nothing to train on; give ", Option("dataset_dir"))
    check_training(dataset_dir, None, output_dir, cache_dir)
    check_numbers(**numbers)


def check_frames(corpus: ShadowCorpus, samples: Sequence[Frame], validation: Sized) -> None:
    """Refuse a run that has no frame to train on, or none to validate on.

    Args:
        corpus: The data.
        samples: The frames that are drawn from.
        validation: The items that choose the epoch and the threshold.

    Raises:
        InputError: With what is missing.
    """
    if not samples:
        raise InputError("no frame is left to train on; the supervised U-Net needs labelled ones")
    if corpus.validation_folds and not len(validation):
        raise InputError(
            "the validation folds hold no usable frame; give more patients, or other ", Option("validation_folds")
        )


def starting_network(
    network_def: ShadowNet, encoder_weights: str | None, teacher: str | None, threshold: float
) -> ShadowNet:
    """Give the network of the shipped recipe its starting weights.

    Args:
        network_def: The config's network, which is changed in place.
        encoder_weights: ImageNet's, by name on Hugging Face or as a `.safetensors` file. None keeps the random ones.
        teacher: A bundle whose shadow network to start from instead.
        threshold: Of the detection output, unless validation chooses one.

    Returns:
        That network.
    """
    start_shadows(network_def, encoder_weights, teacher)
    network_def.threshold.fill_(threshold)
    return network_def


class ShadowBundleSaver:
    """When training is complete, brings back the best epoch and leaves a new bundle.

    Args:
        best_epoch: The validation's metric, which holds the network. Without validation the last epoch is kept.
        bundle_root: The bundle that gives the layer model.
        output_dir: The new bundle's folder.
    """

    def __init__(self, best_epoch: BestEpoch, bundle_root: str, output_dir: str) -> None:
        self.best_epoch = best_epoch
        self.bundle_root = bundle_root
        self.output_dir = output_dir

    def attach(self, engine: Engine) -> None:
        """Save the bundle when training completes.

        Args:
            engine: The trainer.
        """
        engine.add_event_handler(Events.COMPLETED, self._save)

    def _save(self) -> None:
        self.best_epoch.restore(Path(self.output_dir, SCORES_FILE))
        drop_default_cache(self.output_dir)
        export_bundle(self.best_epoch.network, SHADOWS, self.bundle_root, self.output_dir)
