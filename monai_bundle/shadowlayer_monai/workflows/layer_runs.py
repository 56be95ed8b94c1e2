"""The steps of `train.yaml` and `evaluate.yaml` around the trainer."""

import json
import logging
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from shadowlayer.bundle import LAYERS, identify, shipped_bundle
from shadowlayer.errors import InputError, OptionError
from shadowlayer_monai.data.corpus import Corpus, name_of
from shadowlayer_monai.data.datasets import Labelled
from shadowlayer_monai.data.patients import patient_of
from shadowlayer_monai.data.tracings import Tracing
from shadowlayer_monai.engines import distributed
from shadowlayer_monai.engines.evaluator import ScanEvaluator
from shadowlayer_monai.engines.trainer import Trainer
from shadowlayer_monai.exits import errors_as_exit
from shadowlayer_monai.losses.layers import LayerLoss
from shadowlayer_monai.losses.paper import PixelLoss
from shadowlayer_monai.metrics.layers import LayerScores
from shadowlayer_monai.networks import pretrained
from shadowlayer_monai.networks.paper import PixelNet
from shadowlayer_monai.networks.records import record_of, with_weights
from shadowlayer_monai.workflows.export import export_bundle
from shadowlayer_monai.workflows.paper_recipe import load_imagenet
from shadowlayer_monai.workflows.steps import check_evaluation

TRAINING_FILE = "training.json"
_log = logging.getLogger("shadowlayer")


def loss_for(network: nn.Module) -> nn.Module:
    return PixelLoss() if isinstance(network, PixelNet) else LayerLoss()


@errors_as_exit()
def check_numbers(learning_rate: object, **counts: object) -> None:
    for name, count in counts.items():
        if not (isinstance(count, int) and count > 0):
            raise OptionError(f"{name} takes a whole number from 1 up, not {count!r}")
    if not (isinstance(learning_rate, int | float) and learning_rate > 0):
        raise OptionError(f"learning_rate takes a number above 0, not {learning_rate!r}")


@errors_as_exit()
def check_training_data(corpus: Corpus, bundle_root: str, fine_tune: bool) -> None:
    with distributed.first_then_others():
        corpus.check()
    if not corpus.training:
        raise InputError("every case is held out, so there is nothing to train on")
    if fine_tune:
        corpus.prefer_unseen(set(_trained_images(bundle_root)))
        _refuse_known_cases(corpus, bundle_root)
    if distributed.is_first():
        _log.info(f"Training on {_counted(corpus.training)}; scoring on {_counted(corpus.held_out)}.")


@errors_as_exit()
def check_evaluation_data(corpus: Corpus, bundle_root: str, output_dir: str) -> None:
    check_evaluation(corpus.held_out)
    if Path(output_dir, LAYERS.folder).exists():
        raise OptionError(f"{output_dir} is a bundle, whose own scores would be lost; choose another output folder")
    try:
        corpus.check(held_out_only=True)
        if known := _known_cases(corpus, bundle_root):
            _log.warning(f"warning: this model was trained on {', '.join(known)}, so their scores flatter it.")
    finally:
        drop_own_cache(corpus, output_dir)


def _counted(sources: list[Labelled | Tracing]) -> str:
    patients = {patient_of(source) if isinstance(source, Labelled) else source.picture for source in sources}
    return f"{len(sources)} cases of {len(patients)} patients"


def _trained_images(bundle: str) -> list[str]:
    file = Path(bundle, TRAINING_FILE)
    return json.loads(file.read_bytes())["image_digests"] if file.exists() else []


def _known_cases(corpus: Corpus, bundle: str) -> list[str]:
    """The held-out cases that the bundle's weights have learned from."""
    digests = set(_trained_images(bundle))
    is_shipped = identify(bundle, LAYERS.weights_file) == identify(shipped_bundle(), LAYERS.weights_file)
    recipe = json.loads((shipped_bundle() / "recipe/labels.json").read_bytes()) if is_shipped else {}
    return [
        name_of(source)
        for source in corpus.held_out
        if corpus.digest(source) in digests
        or (isinstance(source, Tracing) and recipe.get(name_of(source)) == source.labels)
    ]


def _refuse_known_cases(corpus: Corpus, bundle: str) -> None:
    if known := _known_cases(corpus, bundle):
        raise OptionError(
            f"the starting model was trained on {len(known)} of the cases to score, such as {known[0]}; "
            "hold out others, start from another bundle, or train from ImageNet with --encoder_weights"
        )


@errors_as_exit()
def start(network: Any, bundle_root: str, fine_tune: bool, encoder_weights: str | None) -> None:
    record_of(network)  # Better refused now than after the last step.
    if fine_tune:
        with_weights(network, bundle_root)
    elif isinstance(network, PixelNet):
        load_imagenet(network.encoder, encoder_weights)
    else:
        pretrained.start_encoder(network, encoder_weights)


def score_before(evaluator: ScanEvaluator, scores: LayerScores, fine_tune: bool) -> None:
    if fine_tune and len(evaluator.dataset) and distributed.is_first():
        with scores.as_before():
            evaluator.run()


def score_after(evaluator: ScanEvaluator, scores: LayerScores, epochs: int) -> None:
    """Score the final weights, unless the last epoch's validation has, and show the outcome."""
    if len(evaluator.dataset) and distributed.is_first():
        if not scores.cases or evaluator.state.epoch != epochs:
            evaluator.run(epochs)
        scores.report()


def leave_bundle(
    network: nn.Module,
    trainers: list[Trainer | None],
    corpus: Corpus,
    *,
    bundle_root: str,
    output_dir: str,
    fine_tune: bool,
    export: bool,
) -> None:
    """Record how the network was trained, export it, and drop the cache: a bundle is shared, and scans must not be."""
    if not distributed.is_first():
        return
    output, inherited = Path(output_dir), _trained_images(bundle_root) if fine_tune else []
    record = {
        "format_version": 1,
        "network": record_of(network),
        "fine_tuned_from": identify(bundle_root, LAYERS.weights_file).version if fine_tune else None,
        "trained_on": _counted(corpus.training),
        "image_digests": sorted({*inherited, *map(corpus.digest, corpus.training)}),
        "stages": {trainer.name: _stage(trainer) for trainer in trainers if trainer},
    }
    (output / TRAINING_FILE).write_text(json.dumps(record, indent=1) + "\n")
    if export:
        export_bundle(network, LAYERS, bundle_root, output)
        _log.info(f"The new bundle is {output}. Use it with --bundle, or choose it in Slicer.")
    drop_own_cache(corpus, output_dir)


def _stage(trainer: Trainer) -> Mapping[str, Any]:
    tenths = np.array_split(trainer.losses, min(10, len(trainer.losses)))
    return {
        **{name: trainer.settings[name] for name in ("seed", "epochs", "steps_per_epoch", "batch_size")},
        "device": trainer.state.device.type,
        "precision": trainer.precision,
        "loss_by_tenths": [round(float(np.nanmean(part)), 4) for part in tenths],
    }


def drop_own_cache(corpus: Corpus, output_dir: str) -> None:
    if Path(corpus.cache_dir) == Path(output_dir, "cache"):
        for entry in Path(corpus.cache_dir).glob("[0-9a-f]" * 16):
            shutil.rmtree(entry, ignore_errors=True)
        with suppress(OSError):
            Path(corpus.cache_dir).rmdir()
