"""The main job in one go: index a folder, learn from examples, rank."""

from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

from gcsearch.db.connection import Connector
from gcsearch.errors import InputError
from gcsearch.imaging.decode import encode
from gcsearch.imaging.drawn import OBJECTS, draw_scene
from gcsearch.imaging.folders import key_for
from gcsearch.records.network import NetworkChoices
from gcsearch.records.results import Findings, Progress
from gcsearch.settings import TrainingSettings
from gcsearch.workflows.adding import add_entries, list_images
from gcsearch.workflows.collections import NO_CHOICES, ensure_store, settle_network
from gcsearch.workflows.ranking import rank
from gcsearch.workflows.training import learn

DEMO_OBJECT = "bicycle"
_DEMO_EXAMPLES = 8
_DEMO_SCENES_PER_OBJECT = 20


def find(
    connector: Connector,
    folder: str,
    like: Sequence[str],
    features: str,
    choices: NetworkChoices,
    progress: Progress,
    purpose: str = "find",
) -> Findings:
    """Rank the images under ``folder``. Only the index is stored, in a collection of its own."""
    examples, catalogue = list_images(like), list_images([folder])
    name = f"{purpose}:{features}"
    if choices != NO_CHOICES and (network := settle_network(features, choices, None)):
        name += f":{network.resolution}:{network.sha256:.8}"
    store = ensure_store(connector, name, features, choices)
    walked = list(dict.fromkeys(examples + catalogue))
    report = add_entries(store, walked, progress)
    failed = {failure.key: failure.cause for failure in report.failures}
    example_keys, keys = (
        [key for entry in entries if (key := key_for(entry.path)) not in failed]
        for entries in (examples, catalogue)
    )
    with connector.transaction() as tx:
        rows = tx.rows("images.by_keys", collection=store.id, keys=example_keys)
    if not rows:
        key = key_for(examples[0].path)
        raise InputError(f"No example could be read ({key}: {failed[key]}).")
    rows.sort(key=lambda row: row.key)
    progress("Learning", 0, None)
    unmarked = [SimpleNamespace(id=row.id, regions=[]) for row in rows]
    learned = learn(store, None, unmarked, TrainingSettings(), among=keys)
    hits = rank(store, learned.model, keys)
    return Findings(hits, report.failures, store.name, [row.key for row in rows])


def demo(connector: Connector, folder: Path, features: str, progress: Progress) -> Findings:
    """Draw a catalogue and some examples into ``folder``, and find the examples' object."""
    scenes = {f"examples/{n}.jpg": DEMO_OBJECT for n in range(_DEMO_EXAMPLES)} | {
        f"catalogue/{name}-{n:02}.jpg": name
        for name in OBJECTS
        for n in range(_DEMO_SCENES_PER_OBJECT)
    }
    for seed, (name, shown) in enumerate(scenes.items()):
        try:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(encode(draw_scene(shown, seed)[0]))
        except OSError as error:
            raise InputError(f"Cannot write the demo's pictures: {error}.") from error
        progress("Drawing", seed + 1, len(scenes))
    examples = [str(folder / "examples")]
    return find(
        connector, str(folder / "catalogue"), examples, features, NO_CHOICES, progress, "demo"
    )
