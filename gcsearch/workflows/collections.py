"""Open and create collections."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from gcsearch.db.connection import Connector
from gcsearch.errors import InputError

if TYPE_CHECKING:
    from gcsearch.records.descriptors import Features

DEFAULT_FEATURES = "contour"


@dataclass(frozen=True)
class Store:
    """A collection that exists, and the way to its database."""

    connector: Connector
    id: int
    name: str
    features_name: str
    features_version: int

    @cached_property
    def features(self) -> "Features":
        """The collection's features, if this release still computes them in the same way."""
        features = _load_features(self.features_name)
        if features.version != self.features_version:
            raise InputError(
                f"Collection {self.name!r} was indexed with version {self.features_version} of the "
                f"{self.features_name} features, and this release computes version "
                f"{features.version}: it can be searched, but new images need a new collection."
            )
        return features


def open_store(connector: Connector, name: str) -> Store:
    """The collection of that name. Creates nothing."""
    with connector.transaction() as tx:
        return Store(connector, *tx.row("collections.get", name=name))


def ensure_store(connector: Connector, name: str, features: str | None = None) -> Store:
    """The collection of that name, created if need be. ``features`` must agree with its own."""
    with connector.transaction() as tx:
        if tx.row("collections.find", name=name) is None:
            kind = _load_features(features or DEFAULT_FEATURES)
            tx.run("collections.create", name=name, features=kind.name, version=kind.version)
    store = open_store(connector, name)
    if features not in (None, store.features_name):
        raise InputError(
            f"Collection {name!r} uses the {store.features_name} features for life: "
            f"choose another collection for {features}."
        )
    return store


def _load_features(name: str) -> "Features":
    from gcsearch.features import load  # Not at the top: a search must start without numba.

    return load(name)
