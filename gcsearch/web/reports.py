"""Results as one HTML file that needs no server, runs no script and is safe to share."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import jinja2

from gcsearch.api.collection import Collection
from gcsearch.records.evaluation import Evaluation
from gcsearch.records.labels import Box
from gcsearch.records.likeness import DistanceEvaluation, Neighbour
from gcsearch.records.names import AnyPath
from gcsearch.records.results import Hit
from gcsearch.web.names import shareable
from gcsearch.workflows.saving import output_path, saving

MOST_RESULTS = 500  # About 15 MB of thumbnails.
_MOST_EXAMPLES = 16
_MOST_OF_A_KIND = 10

_FOLDER = Path(__file__).parent
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader([_FOLDER / "templates", _FOLDER / "static"]),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@dataclass(frozen=True)
class Thumbnail:
    """A picture as a ``data:`` URL, with its original's size."""

    name: str
    url: str
    width: int
    height: int


def data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def report_path(path: AnyPath) -> Path:
    """Check where a report will go, before the work on it starts."""
    return output_path(path, (".html", ".htm"))


class Report:
    """Each method writes the file, with results that came from the collection ``images``."""

    def __init__(self, images: Collection, path: AnyPath) -> None:
        self._images = images
        self._path = report_path(path)

    def of_hits(self, title: str, hits: Sequence[Hit], examples: Sequence[str] = ()) -> None:
        """A ranking with its boxes, under some of the ``examples``, which are keys."""
        self._write(
            "hits.html",
            title=title,
            hits=hits,
            thumbnails=self._thumbnails(hit.key for hit in hits[:MOST_RESULTS]),
            examples=self._thumbnails(examples[:_MOST_EXAMPLES]).values(),
        )

    def of_evaluation(self, result: Evaluation) -> None:
        """An object's figures and curves, with its best hits and its worst mistakes."""
        ranking, curve = result.ranking, result.curve
        best = ranking[:_MOST_OF_A_KIND]
        false_matches = [v for v in ranking if v.match and not v.present][:_MOST_OF_A_KIND]
        missed = [v for v in reversed(ranking) if v.present and not v.match][:_MOST_OF_A_KIND]
        spans = zip(pairwise([0.0, *curve.recall]), curve.precision, strict=True)
        self._write(
            "evaluation.html",
            title=f"How well “{result.name}” is found",
            result=result,
            # The area under these steps is the average precision.
            steps=[(recall, precision) for span, precision in spans for recall in span],
            roc=[(0, 0), *zip(curve.false_positive_rate, curve.recall, strict=True)],
            best=best,
            false_matches=false_matches,
            missed=missed,
            thumbnails=self._thumbnails(one.key for one in best + false_matches + missed),
        )

    def of_neighbours(
        self,
        near: Sequence[Neighbour],
        *,
        image: AnyPath | None = None,
        key: str | None = None,
        box: Box | None = None,
    ) -> None:
        """The images nearest to the file ``image`` or to the stored one with that ``key``."""
        if image is None:
            (query,) = self._thumbnails([str(key)]).values()
        else:
            seen = self._images.preview(Path(image).read_bytes())
            query = Thumbnail(Path(image).name, data_url(seen.jpeg), seen.width, seen.height)
        self._write(
            "neighbours.html",
            title=f"Images like {query.name}",
            query=query,
            box=box,
            near=near,
            thumbnails=self._thumbnails(one.key for one in near[:MOST_RESULTS]),
        )

    def of_classes(self, result: DistanceEvaluation) -> None:
        """The accuracy of classification and retrieval, and the confusion matrix."""
        self._write("classes.html", title="How well images are classified", result=result)

    def _thumbnails(self, keys: Iterable[str]) -> dict[str, Thumbnail]:
        """From the stored copies, which hold no metadata."""
        stored = self._images.images(keys)
        names = shareable(stored)
        return {
            key: Thumbnail(
                names[key], data_url(self._images.picture(one.id)), one.width, one.height
            )
            for key, one in sorted(stored.items())
        }

    def _write(self, template: str, **values: object) -> None:
        page = _TEMPLATES.get_template(template).render(values)
        with saving(self._path):
            # A file's name may hold bytes that are not text.
            self._path.write_text(page, encoding="utf-8", errors="backslashreplace")
