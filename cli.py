"""Run the command line from a checkout: ``uv run cli.py --help``."""

from gcsearch.cli import main

if __name__ == "__main__":
    main()
