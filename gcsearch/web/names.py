"""Names that can be shared: they say nothing of where the files lie."""

import posixpath
import re
from collections.abc import Iterable

# A user's home, or else a folder at the root.
_TREE = re.compile(r".*?/(?:home|Users)/[^/]+/|/(?:[^/]+/)?", re.DOTALL)


def shareable(keys: Iterable[str]) -> dict[str, str]:
    """Each key's name: a path less the folders that it shares with the others in its tree.

    Taking all paths together would spell out whole trees, and the names of their owners.
    Keys that are not absolute paths are an application's own, and stay as they are.
    """
    names = {key: key for key in keys}
    trees: dict[str, list[str]] = {}
    for path in filter(posixpath.isabs, names):
        trees.setdefault(_TREE.findall(path)[0], []).append(path)
    for paths in trees.values():
        common = posixpath.commonpath([posixpath.dirname(path) for path in paths])
        names |= {path: posixpath.relpath(path, common) for path in paths}
    return names
