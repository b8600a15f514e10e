"""Spread work over this machine's cores, or over a cluster."""

from gcsearch.parallel.executor import HERE, Executor
from gcsearch.parallel.threads import CORES, aside, batched, map_ahead, one_core, share_out

__all__ = ["CORES", "HERE", "Executor", "aside", "batched", "map_ahead", "one_core", "share_out"]
