"""Time a first scan, and weigh the postings, beside pgvector and one row per posting."""

from pathlib import Path

import psycopg

import gcsearch
from benchmarks import baselines
from benchmarks.harness import arguments, best_seconds, print_table, scratch_server, write_crops
from gcsearch.db.models import read_current
from gcsearch.db.transaction import Transaction
from gcsearch.features import load
from gcsearch.imaging.decode import decode

MODEL = "motorbike"
VECTOR_SAMPLE = 128
POSTING_ROW_SAMPLE = 16


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--images", type=int, default=4096)
    options = parser.parse_args()
    with (
        scratch_server() as server,
        gcsearch.connect(server.url) as db,
        psycopg.connect(server.url, autocommit=True) as connection,
    ):
        catalogue = write_crops(options.data, server.home / "catalogue", options.images)
        photos = db.collection()
        photos.add(catalogue)
        photos.add(options.data / "caltech101/train/Motorbikes", label=MODEL)
        summary = photos.train(MODEL)
        connection.execute("VACUUM ANALYZE")
        print(f"{summary.contexts} contexts over {summary.lists} lists\n")
        compare(connection, photos, sorted(catalogue.rglob("*.jpg")))


def compare(connection: psycopg.Connection, photos: gcsearch.Collection, files: list[Path]) -> None:
    status = photos.status()
    features = load(status.features)
    model = read_current(Transaction(connection), photos.name, MODEL)
    sample = [
        features.describe(decode(file, features.working_area).pixels)
        for file in files[:VECTOR_SAMPLE]
    ]
    connection.execute(baselines.ONE_CORE)
    rows = {}

    def measure(layout: str, images: int, table: str, query: str) -> None:
        taken = best_seconds(lambda: connection.execute(query).fetchall())
        rows[layout] = images, baselines.table_bytes(connection, table) / images, taken / images

    for kind in ("vector", "halfvec"):
        table = baselines.load_vectors(connection, kind, sample)
        query = baselines.vector_query(table, model, features.dims)
        measure(f"pgvector `{kind}`, one row per descriptor", len(sample), table, query)
    table = baselines.load_posting_rows(connection, sample[:POSTING_ROW_SAMPLE])
    query = baselines.posting_rows_query(table, model)
    measure("One row per posting", POSTING_ROW_SAMPLE, table, query)
    query = f"SELECT key, score FROM gcsearch.scan('{MODEL}')"
    measure("Bitmaps, SQL", status.images, "gcsearch.postings", query)
    in_python = best_seconds(lambda: photos.scan(MODEL)) / status.images
    rows["Bitmaps, Python (client and server)"] = (*rows["Bitmaps, SQL"][:2], in_python)

    (_, vector_size, vector_time), _, (_, _, row_time) = list(rows.values())[:3]
    print_table(
        [
            "Layout",
            "Images",
            "KB/image",
            "Smaller than `vector`",
            "µs/image",
            "Faster than `vector`",
            "Faster than rows",
        ],
        (
            [
                layout,
                f"{images:,}",
                f"{size / 1e3:,.0f}",
                f"{vector_size / size:.1f}x",
                f"{taken * 1e6:,.0f}",
                f"{vector_time / taken:.1f}x",
                f"{row_time / taken:,.0f}x",
            ]
            for layout, (images, size, taken) in rows.items()
        ),
    )


if __name__ == "__main__":
    main()
