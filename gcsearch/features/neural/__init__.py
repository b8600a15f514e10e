"""Regions of a pretrained network's patches, as descriptors. See docs/neural.md.

The network's libraries are imported only once an image is to be described.
"""
