"""Speed and size at 1,000 to 100,000 images, beside pgvector on the same server."""

import os
import sys
from pathlib import Path

import psycopg

from benchmarks.catalogue import write_catalogue
from benchmarks.harness import arguments, scratch_server
from benchmarks.scale import adding, calls, report, scans, top
from benchmarks.scale.bench import Bench, Figures, new_database
from benchmarks.scale.embeddings import Embedder, time_torch
from gcsearch.db.embedded import EmbeddedServer


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--thousands", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("--catalogue", type=Path, help="keeps the images between runs")
    parser.add_argument("--torch", type=Path, help="a Python that has PyTorch and transformers")
    parser.add_argument("--plot", type=Path, help="an image file for the plot")
    options = parser.parse_args()

    figures: dict[int, Figures] = {}
    with scratch_server() as server:
        give_memory(server)
        catalogue = options.catalogue or server.home / "catalogue"
        write_catalogue(options.data, catalogue, 1000 * max(options.thousands))
        folders = sorted(catalogue.iterdir())
        once = time_torch(options.torch, folders[0]) if options.torch else {}
        with new_database(server, "peers") as peers:
            rows = scans.DescriptorRows(peers, sorted(folders[0].iterdir()))
            embedder = Embedder(peers)
            for thousands in options.thousands:
                with new_database(server, "catalogue") as url:
                    bench = Bench(server, url, folders[:thousands], options.data)
                    measured = figures[1000 * thousands] = adding.measure(bench, embedder)
                    measured |= calls.measure_training(bench)
                    measured |= scans.measure(bench, rows)
                    measured |= top.measure(bench, embedder.vectors(bench.folders, bench.images))
                    measured |= calls.measure(bench)
                print(thousands, measured, file=sys.stderr)
        once |= calls.measure_first_run(server.home)
    print(once, file=sys.stderr)
    report.print_tables(figures, once)
    if options.plot:
        report.plot(figures, once, options.plot)


def give_memory(server: EmbeddedServer) -> None:
    """A quarter of the machine's, as PostgreSQL's manual advises for a server of its own."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with psycopg.connect(server.url, autocommit=True) as connection:
        connection.execute(f"ALTER SYSTEM SET shared_buffers = '{memory // 4 >> 20}MB'")
    server.stop()
    server.start()


if __name__ == "__main__":
    main()
