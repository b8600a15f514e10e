"""gcsearch's SQL functions as SQLAlchemy selectables, for any driver.

::

    hits = gcsearch.orm.search("motorbike")
    select(Product, hits.c.score).join(hits, hits.c.key == Product.sku)
"""

from typing import Any

from sqlalchemy import ARRAY, Boolean, ColumnElement, Double, Integer, Text, cast, column, func
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.sql.selectable import TableValuedAlias

_TYPES: dict[str, Any] = {
    "key": Text,
    "score": Double,
    "distance": Double,
    "match": Boolean,
    "box": ARRAY(Integer),
    "parts": JSONB,
}


def search(model: str, collection: str = "default") -> TableValuedAlias:
    """Every image's stored ``key``, ``score``, ``match`` and ``box``, in no order."""
    return _rows(func.gcsearch.search(model, collection), "key", "score", "match", "box")


def scan(model: str, collection: str = "default") -> TableValuedAlias:
    """Every image's ``key``, ``score`` and ``match``, computed from the postings now."""
    return _rows(func.gcsearch.scan(model, collection), "key", "score", "match")


def locate(model: str, key: object, collection: str = "default") -> TableValuedAlias:
    """``score``, ``match``, ``box`` and ``parts`` of each object. The key may be a column."""
    call = func.gcsearch.locate(model, cast(key, Text), collection)
    return _rows(call, "score", "match", "box", "parts", joins_implicitly=True)


def similar_to(key: object, limit: int = 20, collection: str = "default") -> TableValuedAlias:
    """``key`` and ``distance`` of the images nearest to a stored one."""
    call = func.gcsearch.similar_to(cast(key, Text), cast(limit, Integer), collection)
    return _rows(call, "key", "distance", joins_implicitly=True)


def _rows(call: Any, *names: str, joins_implicitly: bool = False) -> TableValuedAlias:
    columns: list[ColumnElement[Any]] = [column(name, _TYPES[name]) for name in names]
    rows: TableValuedAlias = call.table_valued(*columns, joins_implicitly=joins_implicitly)
    return rows
