"""Run the transformer in half precision on CUDA or MPS, with the user's own PyTorch."""

import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from gcsearch.features.neural.transformer import NORM_EPSILON, Floats, Linear, Transformer

Job = Callable[..., list[torch.Tensor]]
"""Takes tensors whose first axis is over images, and gives the like."""


def best_device() -> str | None:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


class GpuRuntime:
    """Calls from many threads are run in batches: all that wait, and are of one shape, at once."""

    def __init__(self, transformer: Transformer, device: str) -> None:
        self._transformer, self._device = transformer, device
        self._layers: dict[Linear, tuple[torch.Tensor, torch.Tensor]] = {}
        self._waiting: queue.SimpleQueue[tuple[Job, Sequence[torch.Tensor], Future[Any]]]
        self._waiting = queue.SimpleQueue()
        self._turn = threading.Lock()

    def encode(self, pixels: NDArray[np.uint8], offsets: Floats) -> tuple[Floats, Any]:
        tokens, memory = self._run(self._encode, torch.from_numpy(pixels), _halved(offsets))
        return tokens.numpy().astype(np.float32), memory

    def summarise(self, tokens: Floats, bias: Floats, memory: Any) -> Floats:
        (summaries,) = self._run(self._summarise, _halved(tokens), _halved(bias[None]), memory)
        return np.asarray(summaries.numpy(), np.float32)

    def _encode(self, pixels: torch.Tensor, offsets: torch.Tensor) -> list[torch.Tensor]:
        tokens, *memory = self._transformer.encode(self, pixels, offsets)
        return [tokens.half().cpu(), torch.stack(memory, dim=1)]

    def _summarise(self, x: torch.Tensor, bias: torch.Tensor, memory: Any) -> list[torch.Tensor]:
        return [self._transformer.summarise(self, x, bias, memory.unbind(1)).cpu()]

    def _run(self, job: Job, *inputs: torch.Tensor) -> Any:
        """Whichever thread has its turn first does the work of those that queue behind it."""
        result: Future[Any] = Future()
        self._waiting.put((job, inputs, result))
        with self._turn, torch.inference_mode():
            if not result.done():
                self._run_waiting()
        return result.result()

    def _run_waiting(self) -> None:
        batches = defaultdict(list)
        for _ in range(self._waiting.qsize()):
            job, inputs, result = self._waiting.get()
            batches[job, *(one.shape for one in inputs)].append((inputs, result))
        for (job, *_), batch in batches.items():
            rows, results = zip(*batch, strict=True)
            try:
                columns = ([one.to(self._device) for one in own] for own in zip(*rows, strict=True))
                outputs = job(*map(torch.stack, columns))
                for result, *own in zip(results, *outputs, strict=True):
                    result.set_result(own)
            except Exception as error:
                for result in results:
                    result.set_exception(error)

    def linear(self, x: torch.Tensor, layer: Linear) -> torch.Tensor:
        dtype = torch.float32 if layer.exact else torch.float16
        if layer not in self._layers:
            weight, bias = (
                torch.tensor(part, dtype=dtype) for part in (layer.weight.T, layer.bias)
            )
            self._layers[layer] = weight.to(self._device), bias.to(self._device)
        return functional.linear(x.to(dtype), *self._layers[layer])

    def add(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return x.float() + y

    def gelu(self, x: torch.Tensor) -> torch.Tensor:
        return functional.gelu(x)

    def norm(self, x: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(x, x.shape[-1:], eps=NORM_EPSILON)

    def attend(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor | None
    ) -> torch.Tensor:
        heads = self._transformer.heads
        split = (x.unflatten(2, (heads, -1)).transpose(1, 2) for x in (query, key, value))
        return functional.scaled_dot_product_attention(*split, bias).transpose(1, 2).flatten(2)


def _halved(array: Floats) -> torch.Tensor:
    return torch.from_numpy(array.astype(np.float16))
