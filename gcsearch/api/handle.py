"""What the parts of `Collection` share."""

from gcsearch.db.connection import Connector
from gcsearch.records.names import check_name
from gcsearch.workflows.collections import Store, open_store


class Handle:
    """A collection's name, and the way to its database.

    Methods import their workflows when called, so that a search starts without NumPy or numba.
    """

    def __init__(self, connector: Connector, name: str) -> None:
        self._connector = connector
        self.name = check_name("collection name", name)

    def __repr__(self) -> str:
        return f"<gcsearch collection {self.name!r}>"

    def _open(self) -> Store:
        return open_store(self._connector, self.name)
