"""MONAI's evaluator, for whole scans."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from ignite.metrics import Metric
from monai.data import Dataset
from monai.engines import SupervisedEvaluator
from monai.inferers import Inferer
from torch import Tensor

from shadowlayer.errors import InputError, Option, ShadowLayerError
from shadowlayer_monai.errors import users_error
from shadowlayer_monai.transforms.scans import Item


class ScanLoader:
    """Yields each scan's index alone: scans differ in size, and carry objects that cannot be collated.

    Args:
        dataset: Its items have a working image, (1, sweep, depth, lateral), under `image`.
    """

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))


class _OnOneThread(Inferer):
    """cuDNN plans each convolution anew in every thread, and an inferer starts a thread for every scan."""

    def __init__(self, inferer: Inferer) -> None:
        self.inferer = inferer
        self.thread = ThreadPoolExecutor(1)

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Any:
        predict = torch.inference_mode()(lambda slices: network(slices))
        return self.inferer(inputs, lambda slices: self.thread.submit(predict, slices).result(), *args, **kwargs)


class ScanEvaluator(SupervisedEvaluator):
    """Takes one scan at a time, and finishes the others when one fails with a message for the user.

    Handlers and metrics find the post-processed item in `engine.state.output`, or None if it failed.

    Args:
        val_data_loader: The scans.
        postprocessing: Gets a whole item, with the inferer's output under `pred`.
        metrics: By name. They may give a dictionary of figures, so none is the key metric.
        val_handlers: As for MONAI's evaluator.
        **options: The other arguments of `monai.engines.SupervisedEvaluator`.

    Attributes:
        failures: The error of each scan that has failed, by its index.
    """

    def __init__(
        self,
        val_data_loader: ScanLoader,
        postprocessing: Callable[[Item], Item],
        metrics: Mapping[str, Metric] | None = None,
        val_handlers: Sequence[Any] = (),
        **options: Any,
    ) -> None:
        super().__init__(val_data_loader=val_data_loader, epoch_length=len(val_data_loader), decollate=False, **options)
        self.dataset = val_data_loader.dataset
        self.postprocessing = postprocessing
        for name, metric in (metrics or {}).items():
            metric.attach(self, name)
        self._register_handlers(val_handlers)  # After the metrics, or they would log the run before.
        self.failures: dict[int, ShadowLayerError] = {}
        if self.state.device.type == "cuda":
            self.inferer = _OnOneThread(self.inferer)

    def _iteration(self, engine: SupervisedEvaluator, batchdata: Any) -> Any:
        try:
            item = self.dataset[batchdata]
            output = super()._iteration(engine, {"image": item["image"][None]})
            return self.postprocessing({**item, "pred": output["pred"].pop()})
        except (RuntimeError, ShadowLayerError) as error:
            if (cause := users_error(error)) is None:
                raise
            source = self.dataset.data[batchdata]
            # A copy, because the traceback would keep the scan in memory.
            self.failures[batchdata] = (
                cause.about(source["image"]) if isinstance(source, dict) else InputError(*cause.args)
            )
            return None

    def raise_failures(self) -> None:
        """End a run in which scans have failed.

        Raises:
            InputError: With a line for each of them.
        """
        if self.failures:
            parts: list[str | Option] = [f"{len(self.failures)} of {len(self.dataset)} scans failed:"]
            for failure in self.failures.values():
                parts += ["\n  ", *failure.args]
            raise InputError(*parts)
