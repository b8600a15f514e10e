"""Open and create collections."""

import json
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from gcsearch.db.connection import Connector
from gcsearch.db.transaction import Transaction
from gcsearch.errors import InputError
from gcsearch.records.network import NetworkChoices, NetworkSettings

if TYPE_CHECKING:
    from gcsearch.records.descriptors import Features

DEFAULT_FEATURES = "contour"
NO_CHOICES = NetworkChoices()


@dataclass(frozen=True)
class Store:
    """A collection that exists, and the way to its database."""

    connector: Connector
    id: int
    name: str
    features_name: str
    features_version: int
    network: NetworkSettings | None

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker loads the features for itself."""
        return Store, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def features(self) -> "Features":
        """The collection's features, if this release still computes them in the same way."""
        features = _load_features(self.features_name, self.network)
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
        return store_in(tx, connector, name)


def store_in(tx: Transaction, connector: Connector, name: str) -> Store:
    """`open_store`, for those who have one of the connector's transactions open."""
    row = tx.row("collections.get", name=name)
    network = NetworkSettings(**row.network) if row.network else None
    return Store(connector, row.id, row.name, row.features, row.features_version, network)


def ensure_store(
    connector: Connector,
    name: str,
    features: str | None = None,
    choices: NetworkChoices = NO_CHOICES,
) -> Store:
    """The collection of that name, created if need be. What is asked must agree with its own."""
    with connector.transaction() as tx:
        exists = tx.row("collections.find", name=name) is not None
    if not exists:
        network = settle_network(features or DEFAULT_FEATURES, choices, None)
        kind = _load_features(features or DEFAULT_FEATURES, network)
        with connector.transaction() as tx:
            tx.run(
                "collections.create",
                name=name,
                features=kind.name,
                version=kind.version,
                network=_as_json(network),
            )
    store = open_store(connector, name)
    if features not in (None, store.features_name):
        raise InputError(
            f"Collection {name!r} uses the {store.features_name} features for life: "
            f"choose another collection for {features}."
        )
    if choices == NO_CHOICES:
        return store
    network = settle_network(store.features_name, choices, store.network)
    if network != store.network:
        with connector.transaction() as tx:
            tx.run("collections.move_weights", collection=store.id, network=_as_json(network))
    return replace(store, network=network)


def settle_network(
    features: str, choices: NetworkChoices, recorded: NetworkSettings | None
) -> NetworkSettings | None:
    """The network for a collection with these features, if they use one."""
    if features == "neural":
        from gcsearch.features.neural.loading import settle

        return settle(choices, recorded)
    if choices != NO_CHOICES:
        raise InputError(
            f"The {features} features have no weights or resolution: add `--features neural`."
        )
    return None


def _as_json(network: NetworkSettings | None) -> str | None:
    return json.dumps(asdict(network)) if network else None


def _load_features(name: str, network: NetworkSettings | None) -> "Features":
    from gcsearch.features import load  # Not at the top: a search must start without numba.

    return load(name, network)
