"""Boxes and outlines from annotation tools: `read_annotations`, then `pair` them with images."""

from gcsearch.imaging.annotations.annotated import Annotated
from gcsearch.imaging.annotations.pairing import Pairing, pair
from gcsearch.imaging.annotations.reading import read_annotations

__all__ = ["Annotated", "Pairing", "pair", "read_annotations"]
