"""Find an object, and where it is, across the images in your PostgreSQL catalogue."""

from gcsearch.api.collection import Collection
from gcsearch.api.database import Database, connect
from gcsearch.api.schema import migrate, migration_sql, uninstall
from gcsearch.errors import (
    GcsearchError,
    InputError,
    NotFoundError,
    SchemaError,
    ServerError,
    UnreadableImageError,
    WeightsError,
)
from gcsearch.records.labels import Box, Label, Region
from gcsearch.records.likeness import Classification, Neighbour
from gcsearch.records.results import Hit, Location

__all__ = [
    "Box",
    "Classification",
    "Collection",
    "Database",
    "GcsearchError",
    "Hit",
    "InputError",
    "Label",
    "Location",
    "Neighbour",
    "NotFoundError",
    "Region",
    "SchemaError",
    "ServerError",
    "UnreadableImageError",
    "WeightsError",
    "connect",
    "migrate",
    "migration_sql",
    "uninstall",
]
