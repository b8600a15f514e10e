"""The tables and the plot of docs/scale.md."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from benchmarks.harness import print_table
from benchmarks.scale.bench import Figures
from benchmarks.scale.top import BARE, EXACT, FILTERS, HNSW, OURS

Cell = Callable[[Figures], str]
MICRO, MILLI, KILO, MEGA = 1e-6, 1e-3, 1e3, 1e6
RUNTIMES = {
    "embed float32": "DINOv2, PyTorch float32",
    "embed bfloat16": "DINOv2, PyTorch bfloat16",
    "embed int8": "DINOv2, ONNX int8",
}


def amount(name: str, unit: float = 1, *peers: str) -> Cell:
    """A figure and, in brackets, how many times smaller it is than each peer's."""

    def cell(figures: Figures) -> str:
        ratios = [f"**{short(figures[peer] / figures[name])}x**" for peer in peers]
        return short(figures[name] / unit) + (f" ({'; '.join(ratios)})" if peers else "")

    return cell


def short(number: float) -> str:
    return f"{number:,.{0 if number >= 20 else 1 if number >= 2 else 2}f}"


def print_tables(by_size: dict[int, Figures], once: Figures) -> None:
    def table(title: str, rows: dict[str, Cell]) -> None:
        cells = ([name, *(cell(once | f) for f in by_size.values())] for name, cell in rows.items())
        print_table([title, *(f"{size:,}" for size in by_size)], cells)

    table(
        "First scan, µs per image",
        {
            "One core: pgvector": amount("vector alone", MICRO),
            "One core: pgvector, `halfvec`": amount("halfvec alone", MICRO),
            "One core: a row per posting": amount("rows alone", MICRO),
            "One core: SQL": amount("SQL alone", MICRO, "vector alone"),
            "One core: Python": amount("Python alone", MICRO, "vector alone"),
            "Two cores: pgvector": amount("vector", MICRO),
            "Two cores: SQL": amount("SQL", MICRO, "vector", "SQL alone"),
            "Two cores: Python": amount("Python", MICRO, "vector", "Python alone"),
            "Restarted: pgvector": amount("vector restarted", MICRO),
            "Restarted: SQL": amount("SQL restarted", MICRO, "vector restarted"),
            "Restarted: Python": amount("Python restarted", MICRO, "vector restarted"),
            "Lists that the model reads": amount("lists"),
        },
    )
    floor = {"`SELECT 1`": amount("round trip", MILLI)}
    table("Top 20, ms: prepared / not prepared", top_rows() | floor)
    table(
        "Top 20 of 10%",
        {
            "16 clients, per second: HNSW": amount(f"{HNSW} clients"),
            "16 clients, per second: gcsearch": amount(f"{OURS} clients"),
            "First after a restart, ms: HNSW": amount(f"{HNSW} restarted", MILLI),
            "First after a restart, ms: gcsearch": amount(f"{OURS} restarted", MILLI),
        },
    )
    runtimes = [name for name in RUNTIMES if name in once | by_size[min(by_size)]]
    table(
        "Adding",
        {
            **{f"ms per image: {RUNTIMES[name]}": amount(name, MILLI) for name in runtimes},
            "ms per image: gcsearch": amount("add", MILLI, *runtimes),
            "Peak memory of the client, MB": amount("add memory", MEGA),
            "KB per image: pgvector": amount("vector stored", KILO),
            "KB per image: pgvector, `halfvec`": amount("halfvec stored", KILO),
            "KB per image: a row per posting": amount("rows stored", KILO),
            "KB per image: the postings": amount("postings", KILO, "vector stored"),
            "KB per image: all that gcsearch stores": amount("stored", KILO, "vector stored"),
        },
    )
    calls = {
        "`train`: learning": "learn",
        "`train`: storing every score and box": "score",
        "`search`": "search",
        "`search` while another process adds": "search, writing",
        "The slowest of those": "search, writing, worst",
        "`locate`": "locate",
        "`explain`": "explain",
        "`label`": "label",
        "`status`": "status",
        "`add` of one file": "add one",
        "The slowest of 100, which merges segments": "add one, worst",
        "`sync` of unchanged folders": "sync",
        "A bare walk of those, with `stat`": "walk",
        '`python -c "import psycopg"`': "import psycopg",
    }
    rows = {title: amount(name, MILLI) for title, name in calls.items()}
    rows["`gcsearch search`, the whole process"] = lambda f: (
        f"{short(f['CLI search'] / MILLI)} (**{f['CLI search'] / f['import psycopg']:.2f}** times)"
    )
    table("Other calls, ms", rows)
    print(f"`gcsearch demo`: {once['first']:.1f} s at first, then {once['second']:.1f} s.")


def top_rows() -> dict[str, Cell]:
    def both(name: str, passing: str, *peers: str) -> Cell:
        cells = [
            amount(f"{name} {passing} {how}", MILLI, *(f"{peer} {passing} {how}" for peer in peers))
            for how in ("prepared", "simple")
        ]
        return lambda figures: " / ".join(cell(figures) for cell in cells)

    rows: dict[str, Cell] = {}
    for passing in FILTERS:
        rows[f"{passing} pass: HNSW"] = both(HNSW, passing)
        rows[f"{passing} pass: its recall"] = amount(f"{HNSW} {passing} recall")
        rows[f"{passing} pass: pgvector, exact"] = both(EXACT, passing)
        rows[f"{passing} pass: gcsearch"] = both(OURS, passing, HNSW)
        rows[f"{passing} pass: a bare join"] = both(BARE, passing, HNSW)
    return rows


def plot(by_size: dict[int, Figures], once: Figures, path: Path) -> None:
    panels = {
        ("First scan, two cores", "µs per image", MICRO): {
            "pgvector": "vector",
            "gcsearch, SQL": "SQL",
            "gcsearch, Python": "Python",
        },
        ("Top 20 of 10%, prepared", "ms", MILLI): {
            "pgvector, HNSW": f"{HNSW} 10% prepared",
            "pgvector, exact": f"{EXACT} 10% prepared",
            "gcsearch": f"{OURS} 10% prepared",
        },
        ("Files to searchable", "ms per image", MILLI): {
            **{RUNTIMES[name]: name for name in ("embed float32", "embed int8")},
            "gcsearch": "add",
        },
    }
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    for axes, ((title, label, unit), lines) in zip(
        figure.subplots(1, 3), panels.items(), strict=True
    ):
        styles = {True: iter(["C0o-", "C2o-"]), False: iter(["C7s--", "C7^:"])}
        for line, name in lines.items():
            values = [
                (once | figures).get(name, float("nan")) / unit for figures in by_size.values()
            ]
            axes.loglog(list(by_size), values, next(styles["gcsearch" in line]), label=line)
        axes.set(title=title, xlabel="Images", ylabel=label)
        axes.set_xticks(list(by_size), [f"{size:,}" for size in by_size])
        axes.spines[["top", "right"]].set_visible(False)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.minorticks_off()
        axes.legend(
            frameon=False, fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.25)
        )
    figure.savefig(path, dpi=100)
