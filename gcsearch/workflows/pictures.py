"""The working-size copies that the database keeps."""

import sys
from collections.abc import Sequence

from gcsearch.db.transaction import Transaction
from gcsearch.imaging.decode import decode
from gcsearch.records.descriptors import Pixels


def stored_pixels(tx: Transaction, ids: Sequence[int]) -> dict[int, Pixels]:
    """The pixels of those images that still exist, by id and in the order given."""
    jpegs = dict(tx.rows("images.pictures", ids=list(ids)))
    return {image: decode(jpegs[image], sys.maxsize).pixels for image in ids if image in jpegs}
