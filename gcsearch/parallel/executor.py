"""Where the heavy jobs run."""

from collections.abc import Callable, Generator, Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Executor(Protocol):
    def run(
        self, job: Callable[[Iterable[Item]], Iterable[Result]], items: Iterable[Item], share: int
    ) -> Generator[Result, None, None]:
        """What ``job`` yields for the items, in order.

        A cluster calls it for each ``share`` of them, and again if the worker dies. So the job and
        the items must pickle, and doing a share twice must do no harm.
        """

    def check_reach(self, path: str) -> None:
        """Refuse a file that the jobs could not open."""

    def close(self) -> None:
        """Close what was opened here, and nothing of the caller's."""


class _Here(Executor):
    """One call in this process, which spreads itself over the cores with `map_ahead`."""

    def run(
        self, job: Callable[[Iterable[Item]], Iterable[Result]], items: Iterable[Item], share: int
    ) -> Generator[Result, None, None]:
        yield from job(items)

    def check_reach(self, path: str) -> None:
        """What this process has listed, it can reach."""

    def close(self) -> None:
        """Nothing is open."""


HERE: Executor = _Here()
