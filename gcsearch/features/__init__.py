"""Describing an image as a constellation of Generalized Correlograms."""

from gcsearch.errors import InputError
from gcsearch.records.descriptors import Features
from gcsearch.records.network import NetworkSettings


def load(name: str, network: NetworkSettings | None = None) -> Features:
    """The features called ``name``. Their libraries are imported only now."""
    if name == "contour":
        from gcsearch.features.contour import ContourFeatures

        return ContourFeatures()
    if name in ("paper", "paper-grey"):
        from gcsearch.features.paper import PaperFeatures

        return PaperFeatures(grey=name == "paper-grey")
    if name == "neural":
        from gcsearch.features.neural.features import NeuralFeatures

        return NeuralFeatures(network)
    raise InputError(
        f"There are no features called {name!r}. Choose contour, paper, paper-grey or neural."
    )
