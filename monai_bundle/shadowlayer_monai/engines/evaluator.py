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

from shadowlayer.errors import ShadowLayerError
from shadowlayer_monai.exits import users_error
from shadowlayer_monai.transforms.scans import Item


class ScanLoader:
    """Yields each scan's index alone: scans differ in size, and carry objects that cannot be collated."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def __len__(self) -> int:
        return len(self.dataset)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))


class _OnOneThread(Inferer):
    """cuDNN plans each convolution anew in every thread, and an inferer starts a thread for every scan."""

    def __init__(self, inferer: Inferer) -> None:
        self.inferer, self.thread = inferer, ThreadPoolExecutor(1)

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Any:
        predict = torch.inference_mode()(lambda slices: network(slices))
        return self.inferer(inputs, lambda slices: self.thread.submit(predict, slices).result(), *args, **kwargs)


class ScanEvaluator(SupervisedEvaluator):
    """Lists a scan that fails with a message for the user in `failures`, and finishes the others.

    Handlers and metrics find the post-processed item in `engine.state.output`, or None if it failed.
    """

    def __init__(
        self,
        val_data_loader: ScanLoader,
        postprocessing: Callable[[Item], Item],
        metrics: Mapping[str, Metric] | None = None,
        val_handlers: Sequence[Any] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(val_data_loader=val_data_loader, epoch_length=len(val_data_loader), decollate=False, **kwargs)
        self.dataset, self.postprocessing = val_data_loader.dataset, postprocessing
        for name, metric in (metrics or {}).items():
            metric.attach(self, name)
        self._register_handlers(val_handlers)  # After the metrics, or they would log the run before.
        self.failures: list[str] = []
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
            self.failures.append(f"{source['image']}: {cause}" if isinstance(source, dict) else str(cause))
            return None

    def exit_if_failed(self) -> None:
        if self.failures:
            raise SystemExit("\n".join(f"error: {failure}" for failure in self.failures))
