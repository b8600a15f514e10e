"""Run the network once per image, for gcsearch and its peers alike."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np

from gcsearch.features.neural.network import Network, Sight
from gcsearch.records.descriptors import Pixels


@contextmanager
def remembered(folder: Path) -> Iterator[None]:
    """Keep what `Network.look` gives in a folder, which is for one network and resolution."""
    folder.mkdir(parents=True, exist_ok=True)
    look = Network.look

    def recall(network: Network, pixels: Pixels) -> Sight:
        name = hashlib.sha256(b"%d " % len(pixels) + pixels.tobytes()).hexdigest()
        file = folder / f"{name}.npz"
        if not file.exists():
            sight = look(network, pixels)
            draft = folder / f"draft-{threading.get_native_id()}.npz"
            np.savez(draft, **sight._replace(patches=sight.patches.astype(np.float16))._asdict())
            draft.replace(file)
        with np.load(file) as arrays:
            return Sight(**{field: array.astype(np.float32) for field, array in arrays.items()})

    with patch.object(Network, "look", recall):
        yield
