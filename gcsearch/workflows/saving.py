"""Files that users ask for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gcsearch.errors import InputError
from gcsearch.records.names import AnyPath, absolute


def output_path(path: AnyPath, suffixes: Sequence[str]) -> Path:
    """Check where a result will go, before the work on it starts."""
    target = Path(absolute(path))
    if target.suffix.lower() not in suffixes:
        raise InputError(f"The name of {target} must end in {' or '.join(suffixes)}.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: there is no folder {target.parent}.")
    return target


@contextmanager
def saving(path: AnyPath) -> Iterator[None]:
    """Report a failure to write ``path`` as the user's to mend."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
