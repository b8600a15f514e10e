"""Return the empty part of the large tables to the file system."""

from gcsearch.db.connection import Connector

# A table is locked while it is rewritten. Neither a search nor a trigger reads these.
_TABLES = ("gcsearch.postings", "gcsearch.pictures")


def shrink_files(connector: Connector) -> list[str]:
    """Shrink one table at a time, and name those that were too busy."""
    busy = []
    for table in _TABLES:
        with connector.transaction() as tx:
            if not tx.value("upkeep.shrink", table=table):
                busy.append(table)
    return busy
