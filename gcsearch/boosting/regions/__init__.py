"""Training and locating where each descriptor is a region, which may hold the whole object."""
