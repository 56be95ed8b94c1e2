"""What `train.yaml` and `evaluate.yaml` do before and after their engines run."""

import hashlib
import json
import logging
from pathlib import Path
from typing import Any

import ignite.distributed as idist
import numpy as np
from ignite.engine import Events
from torch import nn

from shadowlayer.bundle import LAYERS, identify, shipped_bundle
from shadowlayer.errors import InputError, Option, OptionError
from shadowlayer_monai.data.corpus import Corpus, name_of
from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.engines.evaluator import ScanEvaluator
from shadowlayer_monai.engines.trainer import SeededTrainer
from shadowlayer_monai.metrics.layers import LayerScores
from shadowlayer_monai.networks.paper import PixelNet
from shadowlayer_monai.networks.pretrained import start_encoder, start_vgg_encoder
from shadowlayer_monai.networks.records import record_of, trained_network
from shadowlayer_monai.workflows.cache import drop_default_cache
from shadowlayer_monai.workflows.export import export_bundle
from shadowlayer_monai.workflows.steps import check_numbers, check_training

TRAINING_FILE = "training.json"
"""Says how a bundle's layer network was trained."""

_log = logging.getLogger("shadowlayer")


def check_run(corpus: Corpus, bundle_root: str, output_dir: str, fine_tune: bool, **numbers: Any) -> None:
    """Check a run's settings and read all its cases, so that it fails before the first step or not at all.

    Args:
        corpus: The data. Where its fold is left open, this holds out patients that the starting model has not seen.
        bundle_root: The starting bundle.
        output_dir: The new bundle's folder.
        fine_tune: Whether the run starts from the bundle's weights.
        **numbers: For `check_numbers`.

    Raises:
        ShadowLayerError: With what is wrong.
    """
    check_training(corpus.dataset_dir, corpus.pictures_dir, output_dir, corpus.cache_dir)
    check_numbers(**numbers)
    identify(bundle_root, LAYERS.weights_file)
    with idist.one_rank_first():  # It leaves the prepared cases on disk for the others.
        corpus.check()
    if not corpus.training:
        raise InputError("every case is held out, so there is nothing to train on")
    if fine_tune:
        corpus.prefer_unseen(set(_trained_images(bundle_root)))
        if known := _known_cases(corpus, bundle_root):
            raise OptionError(
                f"the starting model was trained on {len(known)} of the cases to score, such as {known[0]}; "
                "hold out others, start from another bundle, or train from ImageNet with ",
                Option("encoder_weights", "NAME"),
            )
    if idist.get_rank() == 0:
        _log.info(f"Training on {corpus.summary(corpus.training)}; scoring on {corpus.summary(corpus.held_out)}.")


def starting_network(network_def: Any, bundle_root: str, fine_tune: bool, encoder_weights: str | None) -> nn.Module:
    """Give the network that a run trains.

    Args:
        network_def: The config's network, with random weights.
        bundle_root: The starting bundle.
        fine_tune: Start from that bundle's weights, as `trained_network` loads them.
        encoder_weights: Or else from these ImageNet weights, by name on Hugging Face or as a `.safetensors` file.
            None keeps the random ones.

    Returns:
        The network, on the CPU.

    Raises:
        ShadowLayerError: The weights cannot be had, or the network could not be exported.
    """
    record_of(network_def)  # Better refused now than after the last step.
    if fine_tune:
        return trained_network(network_def, bundle_root)
    if isinstance(network_def, PixelNet):
        start_vgg_encoder(network_def.encoder, encoder_weights)
    else:
        start_encoder(network_def, encoder_weights)
    return network_def


def data_key_of_0_4(corpus: Corpus, output_dir: str, simulated_phantoms: int) -> str:
    """Give the digest by which a checkpoint of release 0.4.0 knows its data.

    That release read label maps a little differently, so each case's boundaries come from the stopped run's own cache.

    Args:
        corpus: The data.
        output_dir: The run's folder.
        simulated_phantoms: The config's entry.

    Returns:
        A digest of the training cases' images and boundaries, followed by that number unless it is 0.
    """
    entries = {}
    for file in (*Path(output_dir).glob("cache/[!.]*/fields.json"), *Path(corpus.cache_dir).glob("[!.]*/fields.json")):
        if "digest" in (fields := json.loads(file.read_bytes())):
            entries[fields["digest"]] = file.with_name("arrays.npy")
    digest = hashlib.sha256()
    for image_digest in map(corpus.digest, corpus.training if entries else ()):
        digest.update(image_digest.encode())
        if image_digest in entries:
            digest.update(np.load(entries[image_digest], mmap_mode="r")["boundaries_mm"].tobytes())
    return digest.hexdigest() + str(simulated_phantoms or "")


class LayerBundleSaver:
    """When training is complete, scores the network, records how it was trained, and leaves a new bundle.

    Args:
        evaluator: Holds the network and the held-out cases.
        scores: That evaluator's metric.
        corpus: The data.
        bundle_root: The starting bundle.
        output_dir: The new bundle's folder.
        fine_tune: Whether the run started from the bundle's weights.
        export: False leaves only the scores, the record and the checkpoint.
        first_stage: A trainer that has run before, to record too.
    """

    def __init__(
        self,
        *,
        evaluator: ScanEvaluator,
        scores: LayerScores,
        corpus: Corpus,
        bundle_root: str,
        output_dir: str,
        fine_tune: bool,
        export: bool = True,
        first_stage: SeededTrainer | None = None,
    ) -> None:
        self.evaluator = evaluator
        self.scores = scores
        self.corpus = corpus
        self.bundle_root = bundle_root
        self.output_dir = output_dir
        self.fine_tune = fine_tune
        self.export = export
        self.first_stage = first_stage

    def attach(self, engine: SeededTrainer) -> None:
        """Save the bundle when training completes.

        Args:
            engine: The trainer.
        """
        engine.add_event_handler(Events.COMPLETED, self._save)

    def _save(self, trainer: SeededTrainer) -> None:
        if self.corpus.held_out:
            if self.evaluator.state.epoch != trainer.state.epoch:  # Or else the last validation has scored them.
                self.evaluator.run(trainer.state.epoch)
            self.scores.report()
        inherited = _trained_images(self.bundle_root) if self.fine_tune else []
        record = {
            "format_version": 1,
            "network": record_of(self.evaluator.network),
            "fine_tuned_from": identify(self.bundle_root, LAYERS.weights_file).version if self.fine_tune else None,
            "trained_on": self.corpus.summary(self.corpus.training),
            "image_digests": sorted({*inherited, *map(self.corpus.digest, self.corpus.training)}),
            "stages": {stage.name: _stage_record(stage) for stage in (self.first_stage, trainer) if stage},
        }
        Path(self.output_dir, TRAINING_FILE).write_text(json.dumps(record, indent=1) + "\n")
        drop_default_cache(self.output_dir)
        if self.export:
            export_bundle(self.evaluator.network, LAYERS, self.bundle_root, self.output_dir)
            _log.info(f"The new bundle is {self.output_dir}. Give it as the bundle to parse, or choose it in Slicer.")
        self.evaluator.raise_failures()


def evaluate(evaluator: ScanEvaluator, scores: LayerScores, corpus: Corpus, bundle_root: str, output_dir: str) -> None:
    """Score a bundle's layer network, and print the scores.

    Args:
        evaluator: Holds the network and the cases.
        scores: That evaluator's metric, which writes `scores.json`.
        corpus: The data. All that it holds out is scored.
        bundle_root: The bundle.
        output_dir: The folder of the scores.

    Raises:
        ShadowLayerError: There is nothing to score, a case cannot be used, or the output folder is a bundle.
    """
    try:
        if not corpus.held_out:
            remedy = (Option("dataset_dir"), ", or ", Option("pictures_dir"), " and ", Option("held_out_folds"))
            raise OptionError("there is nothing to score; give ", *remedy)
        if Path(output_dir, LAYERS.folder).exists():
            raise OptionError(f"{output_dir} is a bundle, whose own scores would be lost; choose another output folder")
        corpus.check(held_out_only=True)
        if known := _known_cases(corpus, bundle_root):
            _log.warning(f"warning: this model was trained on {', '.join(known)}, so their scores flatter it.")
    finally:
        drop_default_cache(output_dir)
    evaluator.run()
    scores.report()
    evaluator.raise_failures()


def _trained_images(bundle: str) -> list[str]:
    file = Path(bundle, TRAINING_FILE)
    return json.loads(file.read_bytes())["image_digests"] if file.exists() else []


def _known_cases(corpus: Corpus, bundle: str) -> list[str]:
    """The held-out cases that the bundle's weights have learned from."""
    digests = set(_trained_images(bundle))
    is_shipped = identify(bundle, LAYERS.weights_file) == identify(shipped_bundle(), LAYERS.weights_file)
    files = (shipped_bundle() / "recipe").rglob("labels.json") if is_shipped else ()
    recipes = [json.loads(file.read_bytes()) for file in files]
    return [
        name_of(source)
        for source in corpus.held_out
        if corpus.digest(source) in digests
        or (isinstance(source, Tracing) and any(labels.get(name_of(source)) == source.labels for labels in recipes))
    ]


def _stage_record(trainer: SeededTrainer) -> dict[str, Any]:
    tenths = np.array_split(trainer.losses, min(10, len(trainer.losses)))
    return {
        **trainer.settings,
        "device": trainer.state.device.type,
        "precision": trainer.precision,
        "loss_by_tenths": [round(float(np.nanmean(part)), 4) for part in tenths],
    }
