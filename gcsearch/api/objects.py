"""Learn objects and search for them."""

from typing import get_args

from gcsearch.api.handle import Handle
from gcsearch.errors import InputError
from gcsearch.records.names import check_key, check_name
from gcsearch.records.results import Hit, Location, ModelSummary, Progress, no_progress
from gcsearch.settings import Booster, TrainingSettings
from gcsearch.workflows import searching

MOST_CONTEXTS = 256
MOST_ROUNDS = 1000


class Objects(Handle):
    def train(
        self,
        name: str,
        *,
        examples: int | None = None,
        booster: Booster = "joint",
        contexts: int | None = None,
        rounds: int | None = None,
        seed: int = 0,
        progress: Progress = no_progress,
    ) -> ModelSummary:
        """Learn from the images labelled ``name``, or the first ``examples`` of them by key.

        The model replaces any other of that name, atomically, and scores images added later.
        """
        from gcsearch.workflows.training import train

        name = check_name("model name", name)
        check_range("examples", examples, 1)
        settings = check_settings(booster, contexts, rounds, seed)
        train(self._open(), name, examples, settings, progress)
        return self._summaries(name)[0]

    def search(
        self,
        name: str,
        limit: int | None = 20,
        *,
        offset: int = 0,
        min_score: float = 0.0,
        only_matches: bool = False,
    ) -> list[Hit]:
        """The images most likely to hold the object, best first and then by key.

        A ``limit`` of None lists them all. ``only_matches`` applies the model's own threshold.
        """
        return searching.search(
            self._connector,
            self.name,
            check_name("model name", name),
            limit=check_range("limit", limit, 0),
            offset=check_range("offset", offset, 0),
            min_score=float(min_score),
            only_matches=only_matches,
        )

    def locate(self, name: str, key: object) -> list[Location]:
        """The objects in one stored image, best first, with their matched parts."""
        model = check_name("model name", name)
        return searching.locate(self._connector, self.name, model, check_key(key))

    def scan(self, name: str) -> dict[str, float]:
        """Every image's score by key, computed from the postings now rather than looked up."""
        from gcsearch.workflows.ranking import open_model, scan

        return scan(*open_model(self._connector, self.name, check_name("model name", name)))

    def models(self) -> list[ModelSummary]:
        """The trained models, by name."""
        return self._summaries(None)

    def _summaries(self, name: str | None) -> list[ModelSummary]:
        with self._connector.transaction() as tx:
            rows = tx.rows("models.summaries", collection=self.name, name=name)
        return [ModelSummary(*row) for row in rows]


def check_settings(
    booster: Booster, contexts: int | None, rounds: int | None, seed: int
) -> TrainingSettings:
    """A user's choices for a training, if they are within bounds."""
    check_range("contexts", contexts, 1, MOST_CONTEXTS)
    check_range("rounds", rounds, 1, MOST_ROUNDS)
    check_range("seed", seed, 0)
    if booster not in get_args(Booster):
        raise InputError(f"The booster is joint or adaboost, not {booster!r}.")
    return TrainingSettings(booster, contexts, rounds, seed)


def check_range(what: str, value: int | None, least: int, most: int = 2**63 - 1) -> int | None:
    """Return a count that is None or within bounds."""
    if value is not None and not hasattr(value, "__index__"):
        raise InputError(f"{what} must be a whole number, not {value!r}.")
    if value is not None and value < least:
        raise InputError(f"{what} must be at least {least}, not {value}.")
    if value is not None and value > most:
        raise InputError(f"{what} must be at most {most:,}, not {value:,}.")
    return value
