"""A private PostgreSQL with pgvector, for those who have no server of their own."""

from gcsearch.db.embedded.server import EmbeddedServer, default_home

__all__ = ["EmbeddedServer", "default_home"]
