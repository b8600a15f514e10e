"""Learned per-image distances (Frome, Singer, Sha and Malik)."""
