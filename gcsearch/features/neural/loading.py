"""Settle which network a collection uses, and load that one and no other."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from gcsearch.errors import InputError, WeightsError
from gcsearch.features.neural.network import Network, Runtime
from gcsearch.features.neural.transformer import Transformer
from gcsearch.records.names import absolute
from gcsearch.records.network import NetworkChoices, NetworkSettings

if TYPE_CHECKING:
    from gcsearch.features.neural.weights import Weights

DEFAULT_WEIGHTS = "facebook/dinov2-small"
DEFAULT_RESOLUTION = 448
_RESOLUTIONS = range(112, 1344 + 1)

_loading = threading.Lock()


def settle(choices: NetworkChoices, recorded: NetworkSettings | None) -> NetworkSettings:
    """A collection's settings. Once ``recorded``, only the place of its weights may change."""
    resolution = recorded.resolution if recorded else DEFAULT_RESOLUTION
    if choices.resolution is not None and choices.resolution != resolution:
        if choices.resolution not in _RESOLUTIONS:
            raise InputError(
                f"The resolution must be a whole number from {_RESOLUTIONS[0]} to "
                f"{_RESOLUTIONS[-1]}, not {choices.resolution!r}."
            )
        if recorded:
            raise InputError(
                f"The collection keeps its resolution of {resolution} for life: choose another "
                f"collection for {choices.resolution}."
            )
        resolution = int(choices.resolution)

    settled = recorded
    if settled is None or choices.weights is not None:
        source = choices.weights or DEFAULT_WEIGHTS
        source = absolute(source) if Path(source).expanduser().is_dir() else source
        settled = NetworkSettings(source, _weights(source).digest(), resolution)
        if recorded:
            _check_same(settled, recorded.sha256, "The collection was built")
        else:
            network_for(settled)  # Weights that do not work must not make a collection.
    _check_same(settled, choices.sha256, "The model was trained")
    return settled


def network_for(settings: NetworkSettings) -> Network:
    """Loaded once, whichever thread asks first."""
    with _loading:
        return _network(settings)


@lru_cache(maxsize=2)
def _network(settings: NetworkSettings) -> Network:
    weights = _weights(settings.weights)
    found = NetworkSettings(settings.weights, weights.digest(), settings.resolution)
    _check_same(found, settings.sha256, "The collection was built")
    try:
        transformer = Transformer(weights.tensors(), weights.heads())
    except (LookupError, ValueError) as error:
        raise WeightsError(
            f"The weights {settings.weights!r} are not those of a DINOv2 model ({error!r})."
        ) from error
    return Network(transformer, _runtime(transformer), settings.resolution)


def _runtime(transformer: Transformer) -> Runtime:
    """PyTorch is no dependency, but where it is installed and has a GPU, that is quicker."""
    if find_spec("torch"):
        from gcsearch.features.neural.gpu import GpuRuntime, best_device

        if device := best_device():
            return GpuRuntime(transformer, device)
    with _needing_the_extra():
        from gcsearch.features.neural.cpu import CpuRuntime

    return CpuRuntime(transformer)


def _weights(source: str) -> "Weights":
    with _needing_the_extra():
        from gcsearch.features.neural.weights import Weights

    return Weights.find(source)


def _check_same(found: NetworkSettings, sha256: str | None, made: str) -> None:
    if sha256 not in (None, found.sha256):
        raise WeightsError(
            f"{made} with other weights (SHA-256 {sha256:.12}) than {found.weights!r} "
            f"({found.sha256:.12}), and their descriptors cannot be compared. Name the right ones "
            "with `gcsearch init --features neural --weights NAME_OR_FOLDER`, in a new collection "
            "if need be."
        )


@contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise WeightsError(
            f"The neural features need the neural extra ({error.name} is missing): install "
            "gcsearch with it, as `pip install '.[neural]'` does in a checkout."
        ) from error
