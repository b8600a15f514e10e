"""Per-image distance functions over patch features (Frome, Singer, Sha and Malik, ICCV 2007)."""
