"""What `train_shadows.yaml` does before and after its trainer runs."""

import logging
from collections.abc import Sized
from pathlib import Path
from typing import Any, cast

import numpy as np
from ignite.engine import Events

from shadowlayer.bundle import SHADOWS
from shadowlayer.errors import InputError, Option, OptionError
from shadowlayer_monai.data.shadow_corpus import ShadowCorpus, digest_of
from shadowlayer_monai.engines.trainer import SeededTrainer
from shadowlayer_monai.metrics.score_files import SCORES_FILE
from shadowlayer_monai.metrics.shadows import BestEpoch
from shadowlayer_monai.networks.pretrained import start_convnext_encoder
from shadowlayer_monai.networks.records import network_in, with_weights
from shadowlayer_monai.networks.shadows import ShadowNetwork, ShadowNext
from shadowlayer_monai.transforms.shadow_sampling import RandFramed
from shadowlayer_monai.workflows.runs import save_bundle
from shadowlayer_monai.workflows.steps import check_numbers, check_training

_OWN_SOURCES = ("frames", "labelled", "unlabelled")  # What the configs call the frames of `dataset_dir`.
_log = logging.getLogger("shadowlayer")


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


def check_frames(corpus: ShadowCorpus, sampler: RandFramed, validation: Sized) -> None:
    """Refuse a run that has no frame to train on, or none to validate on. Otherwise say what it has.

    Args:
        corpus: The data.
        sampler: Holds the frames that are drawn from.
        validation: The items that choose the epoch and the threshold.

    Raises:
        InputError: With what is missing.
    """
    if not sampler.frames:
        raise InputError("no frame is left to train on; the supervised U-Net needs labelled ones")
    if corpus.validation_folds and not len(validation):
        raise InputError(
            "the validation folds hold no usable frame; give more patients, or other ", Option("validation_folds")
        )
    _log.info(f"Training on {_trained_on(corpus, sampler)}.")
    if corpus.validation_folds:
        _log.info(f"Each epoch's Dice is taken on {_validated_on(corpus)}.")


def _trained_on(corpus: ShadowCorpus, sampler: RandFramed) -> str:
    own = f"{len(corpus.training)} images ({len(corpus.labelled)} with a mask)"
    further = {name: len(frames) for name, frames in sampler.sources.items() if name not in _OWN_SOURCES and frames}
    return own + "".join(f", and {count} frames of the source {name}" for name, count in further.items())


def _validated_on(corpus: ShadowCorpus) -> str:
    if with_shadow := sum(bool(np.any(frame.get("mask"))) for frame in corpus.validation):
        return f"the masks of {with_shadow} validation images, which also choose the epoch and the threshold"
    return f"synthetic shadows in {len(corpus.validation)} validation images, since none has a mask with a shadow"


def starting_network(
    network_def: ShadowNext, encoder_weights: str | None, teacher: str | None, threshold: float
) -> ShadowNetwork:
    """Give the network of the shipped recipe its starting weights.

    Args:
        network_def: The config's network, which is changed in place.
        encoder_weights: ImageNet's, by name on Hugging Face or as a `.safetensors` file. None keeps the random ones.
        teacher: A bundle whose shadow network takes its place, whichever class that has.
        threshold: Of the detection output, unless validation chooses one.

    Returns:
        The network to train.
    """
    if teacher is None:
        start_convnext_encoder(network_def.encoder, encoder_weights)
    network = network_def if teacher is None else bundle_network(teacher)
    network.threshold.fill_(threshold)
    return network


def bundle_network(bundle: str) -> ShadowNetwork:
    """Load a bundle's shadow network, whichever class it has.

    Args:
        bundle: The bundle's folder.

    Returns:
        The network, with its weights and its threshold.
    """
    return cast("ShadowNetwork", with_weights(network_in(bundle, SHADOWS), bundle, SHADOWS))


class ThresholdSetter:
    """Sets a network's threshold as training begins, so that the scores before it use the starting model's own.

    Args:
        network: The one that is being trained.
        threshold: Of its detection output.
    """

    def __init__(self, network: ShadowNetwork, threshold: float) -> None:
        self.network = network
        self.threshold = threshold

    def attach(self, engine: SeededTrainer) -> None:
        """Set the threshold before each epoch.

        Args:
            engine: The trainer.
        """
        engine.add_event_handler(Events.EPOCH_STARTED, lambda: self.network.threshold.fill_(self.threshold))


class ShadowBundleSaver:
    """When training is complete, brings back the best epoch and leaves a new bundle.

    Args:
        best_epoch: The validation's metric, which holds the network. Without validation the last epoch is kept.
        corpus: The data.
        sampler: Holds the frames that were drawn from.
        bundle_root: The bundle that gives the layer model.
        output_dir: The new bundle's folder.
        teacher: The bundle that gave the starting weights, or None.
    """

    def __init__(
        self,
        *,
        best_epoch: BestEpoch,
        corpus: ShadowCorpus,
        sampler: RandFramed,
        bundle_root: str,
        output_dir: str,
        teacher: str | None = None,
    ) -> None:
        self.best_epoch = best_epoch
        self.corpus = corpus
        self.sampler = sampler
        self.bundle_root = bundle_root
        self.output_dir = output_dir
        self.teacher = teacher

    def attach(self, engine: SeededTrainer) -> None:
        """Save the bundle when training completes.

        Args:
            engine: The trainer.
        """
        engine.add_event_handler(Events.COMPLETED, self._save)

    def _save(self, trainer: SeededTrainer) -> None:
        self.best_epoch.restore(Path(self.output_dir, SCORES_FILE), _validated_on(self.corpus))
        save_bundle(
            self.best_epoch.network,
            SHADOWS,
            self.bundle_root,
            self.output_dir,
            started_from=self.teacher,
            trained_on=_trained_on(self.corpus, self.sampler),
            digests=map(digest_of, self.sampler.frames),
            stages=[trainer],
        )
