"""Commands that learn objects and search for them."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

import typer

from gcsearch.api.targets import embedded_server
from gcsearch.cli import options
from gcsearch.cli.attachments import tell_if_behind
from gcsearch.cli.options import AsCsv, AsJson, FeaturesName, Limit, ListAll, ModelName
from gcsearch.cli.output import (
    counted,
    end_with_failures,
    print_csv,
    print_json,
    print_table,
    progress_bar,
    tell,
)
from gcsearch.cli.reporting import ReportPath, reporting
from gcsearch.records.results import Hit
from gcsearch.settings import Booster

app = typer.Typer()

MinScore = Annotated[float, typer.Option(min=0, max=1, help="List no image that scores less.")]
OnlyMatches = Annotated[
    bool, typer.Option("--matches", help="List only images that reach the model's threshold.")
]


@app.command()
def find(
    context: typer.Context,
    like: Annotated[
        list[str], typer.Option(metavar="PATH...", help="Pictures of the object, or folders.")
    ],
    folder: Annotated[str | None, typer.Argument(help="The folder to search.")] = None,
    and_like: Annotated[list[str] | None, typer.Option(hidden=True)] = None,
    features: FeaturesName = "contour",
    weights: options.Weights = None,
    resolution: options.Resolution = None,
    limit: Limit = 20,
    list_all: ListAll = False,
    min_score: MinScore = 0,
    only_matches: OnlyMatches = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    report: ReportPath = None,
) -> None:
    """Index a folder, learn an object from examples, and rank the folder's images."""
    further = and_like or []
    if folder is None:
        if not further:
            raise typer.BadParameter("name the folder to search")
        folder = further.pop()  # As in `find --like A B FOLDER`.
    with options.database(context) as db:
        with progress_bar() as progress:
            findings = db.find(
                folder,
                like + further,
                features=features,
                weights=weights,
                resolution=resolution,
                progress=progress,
            )
        hits = [h for h in findings.hits if h.score >= min_score and (h.match or not only_matches)]
        hits = hits if list_all else hits[:limit]
        print_hits(hits, as_json, as_csv)
        if report:
            with reporting(report, db.collection(findings.collection)) as page:
                page.of_hits("Images like the examples", hits, findings.examples)
    end_with_failures(findings.failures)


@app.command()
def demo(
    context: typer.Context,
    features: FeaturesName = "contour",
    limit: Limit = 20,
    as_json: AsJson = False,
    report: ReportPath = None,
) -> None:
    """Draw a small catalogue, and find the bicycles in it from a few examples."""
    with options.database(context) as db:
        with progress_bar() as progress:
            findings = db.demo(features=features, progress=progress)
        title = f"The likeliest bicycles among {counted(len(findings.hits), 'drawn scene')}"
        tell(f"{title}:")
        print_hits(findings.hits[:limit], as_json, as_csv=False)
        report = report or embedded_server().home / "demo.html"
        with reporting(report, db.collection(findings.collection)) as page:
            page.of_hits(title, findings.hits[:limit], findings.examples)
    tell(f"To teach it by pointing: gcsearch serve --collection {findings.collection}")


@app.command()
def train(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="The label to learn, and the model's name.")],
    examples: Annotated[int | None, typer.Option(help="Use only the first N by key.")] = None,
    booster: Annotated[Booster, typer.Option(help="How stumps are chosen.")] = "joint",
    contexts: Annotated[int | None, typer.Option(help="Parts in the model.")] = None,
    rounds: Annotated[int | None, typer.Option(help="Stumps per part.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same model.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Learn an object from the images that have its label."""
    with options.collection(context) as images, progress_bar() as progress:
        tell_if_behind(images.backlog())
        model = images.train(
            name,
            examples=examples,
            booster=booster,
            contexts=contexts,
            rounds=rounds,
            seed=seed,
            progress=progress,
        )
    if as_json:
        print_json(model)
    else:
        learned_from = counted(model.examples, "example"), counted(model.negatives, "negative")
        tell(f"Trained {name!r} on {' and '.join(learned_from)}.")


@app.command()
def search(
    context: typer.Context,
    name: ModelName,
    limit: Limit = 20,
    list_all: ListAll = False,
    offset: Annotated[int, typer.Option(min=0, help="Pass over the first N.")] = 0,
    min_score: MinScore = 0,
    only_matches: OnlyMatches = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    report: ReportPath = None,
) -> None:
    """List the images most likely to hold an object, best first."""
    with options.taught_collection(context) as images:
        hits = images.search(
            name,
            None if list_all else limit,
            offset=offset,
            min_score=min_score,
            only_matches=only_matches,
        )
        print_hits(hits, as_json, as_csv)
        if report:
            with reporting(report, images) as page:
                page.of_hits(f"Search for “{name}”", hits)


@app.command()
def locate(
    context: typer.Context,
    name: ModelName,
    image: Annotated[str, typer.Argument(help="Key or path of a stored image.")],
    as_json: AsJson = False,
) -> None:
    """List the objects in one image; as JSON, with their matched parts."""
    with options.taught_collection(context) as images:
        found = images.locate(name, images.key_of(image))
    if as_json:
        print_json(found)
    else:
        print_table([{"score": one.score, "match": one.match, "box": one.box} for one in found])


@app.command()
def models(context: typer.Context, as_json: AsJson = False) -> None:
    """List the trained models."""
    with options.collection(context) as images:
        summaries = images.models()
    if as_json:
        print_json(summaries)
    elif summaries:
        print_table(
            [asdict(one) | {"trained_at": f"{one.trained_at:%Y-%m-%d %H:%M}"} for one in summaries]
        )
    else:
        tell("No model is trained yet.")


def print_hits(hits: Sequence[Hit], as_json: bool, as_csv: bool) -> None:
    if as_json:
        print_json(hits)
    elif as_csv:
        columns = "key", "path", "score", "match", "x", "y", "width", "height"
        print_csv(columns, [(hit.key, hit.path, hit.score, hit.match, *hit.box) for hit in hits])
    elif hits:
        print_table(
            [{"score": h.score, "match": h.match, "box": h.box, "key": h.key} for h in hits]
        )
    else:
        tell("Nothing here matches.")
