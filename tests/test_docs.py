"""The docs keep up with the product."""

import re
from pathlib import Path

import pytest
import typer.main

import gcsearch
from gcsearch.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_command_has_help_and_is_in_the_docs():
    page = (ROOT / "docs/cli.md").read_text()
    found = dict(commands(typer.main.get_command(app)))
    assert [name for name, command in found.items() if not command.help] == []
    assert [name for name in found if f"`{name}`" not in page] == []


def test_every_method_is_in_the_docs():
    page = (ROOT / "docs/python.md").read_text()
    methods = dir(gcsearch.Collection) + dir(gcsearch.Database)
    assert [name for name in methods if name[0] != "_" and f"`{name}`" not in page] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
