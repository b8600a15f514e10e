"""Carry a model from one database to another as a JSON file."""

import json
from pathlib import Path
from typing import Any

from gcsearch.boosting.plain import from_plain, to_plain
from gcsearch.db import models
from gcsearch.db.connection import Connector
from gcsearch.errors import InputError
from gcsearch.features import load
from gcsearch.imaging.text import read_text
from gcsearch.records.descriptors import Features
from gcsearch.records.names import check_name
from gcsearch.records.network import NetworkChoices
from gcsearch.records.results import Progress
from gcsearch.workflows.collections import Store, ensure_store
from gcsearch.workflows.saving import saving
from gcsearch.workflows.training import Learned, publish

_FORMAT = "gcsearch model 1"
_MOST_BYTES = 32 * 2**20
_ENTRIES = {
    "name": str,
    "features": str,
    "features_version": int,
    "booster": str,
    "examples": int,
    "negatives": int,
    "model": dict,
}


def export_model(store: Store, name: str, path: Path) -> None:
    """The file holds numbers and names, and nothing of the images that taught the model."""
    with store.connector.transaction() as tx:
        row = tx.row("models.read_current", collection=store.name, name=name)
    document = {
        "format": _FORMAT,
        "name": name,
        "features": store.features_name,
        "features_version": store.features_version,
        "weights_sha256": store.network and store.network.sha256,
        "booster": row.booster,
        "examples": row.examples,
        "negatives": row.negatives,
        "model": to_plain(models.from_row(row)),
    }
    with saving(path):
        path.write_text(json.dumps(document, separators=(",", ":")) + "\n", encoding="utf-8")


def import_model(
    connector: Connector,
    collection: str,
    path: Path,
    name: str | None,
    replace: bool,
    progress: Progress,
) -> str:
    """Publish the model in a file, and return its name. A bad file changes nothing."""
    try:
        document = _read(path)
        name = check_name("model name", document["name"] if name is None else name)
        features = _features_of(document)
        model = from_plain(document["model"], features)
    except InputError as error:
        raise InputError(f"Cannot import {path}: {str(error).rstrip('.')}.") from error
    choices = NetworkChoices(sha256=document.get("weights_sha256"))
    store = ensure_store(connector, collection, features.name, choices)
    if store.features_version != features.version:
        raise InputError(
            f"Collection {collection!r} was indexed with version {store.features_version} of the "
            f"{features.name} features, and the model needs version {features.version}: import it "
            "into a new collection."
        )
    with connector.transaction() as tx:
        if not replace and tx.rows("models.summaries", collection=collection, name=name):
            raise InputError(
                f"Collection {collection!r} has a model named {name!r} already: give this one "
                "another with --name, or pass --replace."
            )
    learned = Learned(model, document["examples"], document["negatives"], digests=[])
    publish(store, name, learned, document["booster"], progress)
    return name


def _read(path: Path) -> dict[str, Any]:
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise InputError(f"it is larger than {_MOST_BYTES >> 20} MB, which no model is")
    text = read_text(path)
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not JSON ({error})") from error
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise InputError("it is not a model that this release of gcsearch exports")
    for entry, kind in _ENTRIES.items():
        value = document.get(entry)
        if type(value) is not kind or (isinstance(value, int) and not 0 <= value < 2**31):
            raise InputError(f"{entry!r} is missing or malformed")
    if isinstance(document.get("weights_sha256"), str) != (document["features"] == "neural"):
        raise InputError("'weights_sha256' is missing or malformed")
    check_name("booster", document["booster"])
    return document


def _features_of(document: dict[str, Any]) -> Features:
    features = load(document["features"])
    if document["features_version"] != features.version:
        raise InputError(
            f"it was trained on version {document['features_version']} of the {features.name} "
            f"features, and this release computes version {features.version}: train it again"
        )
    return features
