"""Commands that measure models and explain their scores."""

from pathlib import Path
from typing import Annotated

import typer

from gcsearch.api.evaluation import FOLDS
from gcsearch.cli import distances, options
from gcsearch.cli.options import AsJson
from gcsearch.cli.output import counted, print_json, print_table, progress_bar, tell
from gcsearch.cli.reporting import ReportPath, reporting
from gcsearch.records.evaluation import Evaluation
from gcsearch.settings import Booster

app = typer.Typer()

_PICTURE = Path("explanation.png")


@app.command()
def evaluate(
    context: typer.Context,
    name: Annotated[
        str | None, typer.Argument(help="The object's label. Without it: classify and similar.")
    ] = None,
    on: Annotated[
        list[str] | None,
        typer.Option(help="Try the stored model on this folder, path or key. Repeat for several."),
    ] = None,
    assume_absent: Annotated[
        bool, typer.Option("--assume-absent", help="Count unlabelled images as negatives.")
    ] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw the curves: .png, .svg or .pdf.")] = None,
    folds: Annotated[int, typer.Option(help="Of the cross-validation.")] = FOLDS,
    examples: Annotated[int | None, typer.Option(help="Learn from N in each fold.")] = None,
    booster: Annotated[Booster, typer.Option(help="As for train.")] = "joint",
    contexts: Annotated[int | None, typer.Option(help="As for train.")] = None,
    rounds: Annotated[int | None, typer.Option(help="As for train.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same folds.")] = 0,
    as_json: AsJson = False,
    report: ReportPath = None,
) -> None:
    """Measure accuracy by cross-validation or, with --on, on held-out images."""
    if name is None:
        settings = assume_absent, folds, examples, booster, contexts, rounds, seed
        if settings != (False, FOLDS, None, "joint", None, None, 0):
            raise typer.BadParameter("without a NAME, only --on, --plot, --report and --json apply")
        distances.evaluate_distances(context, on, plot, report, as_json)
        return
    with options.taught_collection(context) as images, progress_bar() as progress:
        result = images.evaluate(
            name,
            on=on,
            assume_absent=assume_absent,
            plot=plot,
            folds=folds,
            examples=examples,
            booster=booster,
            contexts=contexts,
            rounds=rounds,
            seed=seed,
            progress=progress,
        )
        if report:
            with reporting(report, images) as page:
                page.of_evaluation(result)
    if result.left_out:
        tell(f"Left out {counted(result.left_out, 'image')} that the model learned from.")
    if as_json:
        print_json(result)
    else:
        _print_evaluation(result)


@app.command()
def explain(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="Name of a trained model.")] = None,
    image: Annotated[str | None, typer.Argument(help="Key or path of a stored image.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The picture: .png or .jpg. Default: explanation.png.")
    ] = None,
    between: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="STORED OTHER", help="Explain the distance between two images."),
    ] = None,
    sql: Annotated[bool, typer.Option("--sql", help="Print the model as a query.")] = False,
    as_json: AsJson = False,
) -> None:
    """Draw why an image scores as it does, or print the SQL that a model compiles to."""
    if between and not (name or sql):
        distances.explain_distance(context, *between, out or _PICTURE, as_json)
        return
    if name is None or between or sql == (image is not None) or (sql and out):
        raise typer.BadParameter("give a model and an image to draw, or --sql; or --between alone")
    with options.taught_collection(context) as images:
        if sql:
            query = images.sql(name)
            print_json({"sql": query}) if as_json else print(query)
            return
        out = out or _PICTURE
        explanation = images.explain(name, image, out=out)
    tell(f"Drew {out}.")
    if as_json:
        print_json(explanation)
    else:
        print_table(
            [{"score": explanation.score, "match": explanation.match, "box": explanation.box}]
        )


def _print_evaluation(result: Evaluation) -> None:
    figures = {
        "method": f"{result.folds}-fold cross-validation" if result.folds else "the stored model",
        "positives": result.positives,
        "negatives": result.negatives,
        "average precision": result.average_precision,
        "area under the ROC": result.roc_auc,
        "equal-error rate": result.equal_error_rate,
        **{f"precision at {k}": value for k, value in result.precision_at.items()},
        "precision of matches": result.precision,
        "recall of matches": result.recall,
        f"box accuracy, of {result.boxed:,}": result.box_accuracy,
    }
    print_table([{"figure": k, "value": v} for k, v in figures.items() if v is not None])
