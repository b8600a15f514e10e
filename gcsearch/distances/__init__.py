"""Per-image distance functions over patch features (Frome, Singer, Sha and Malik, ICCV 2007)."""

from gcsearch.records.patches import PatchFeatures


def load(features: str) -> PatchFeatures:
    """The patches that go with a collection's features. Their libraries are imported only now."""
    from gcsearch.distances.blur import BlurPatches

    return BlurPatches()
