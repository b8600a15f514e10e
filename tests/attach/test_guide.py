"""The guide and the compose file say what is so."""

import re
import shlex
from pathlib import Path

import psycopg
import pytest
import yaml
from sqlalchemy import NullPool, create_engine

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def url(create_database):
    return create_database("template0")


def test_the_guide_runs_from_top_to_bottom(url, sql, cli, scenes, tmp_path, monkeypatch):
    (tmp_path / "media").symlink_to(scenes / "train")
    monkeypatch.chdir(tmp_path)
    engine = create_engine(
        "postgresql+psycopg://", creator=lambda: psycopg.connect(url), poolclass=NullPool
    )
    scope, answers, printed = {"engine": engine}, {}, {}
    guide = (ROOT / "docs/existing-app.md").read_text(encoding="utf-8")
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", guide, re.MULTILINE | re.DOTALL):
        if language == "sql":
            answers[code.split()[1]] = sql(code)
        elif language == "python":
            exec(code, scope)
        else:
            for _, command, *arguments in map(shlex.split, code.splitlines()):
                printed[command] = cli(command, *arguments)
                assert printed[command].status == 0, printed[command].err

    assert answers["caught_up,"] == [(True, 0, 0, {})]
    hits = [(name, score) for name, score, _ in answers["p.name,"]]
    assert [name.split()[0] for name, _ in hits] == ["bicycle"] * 5
    assert scope["best"] == hits
    assert "bicycle (5)" in printed["status"].out
    assert sql("SELECT count(*), to_regnamespace('gcsearch') FROM products") == [(24, None)]


def test_the_compose_file_has_no_default_password_and_no_open_port():
    services = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"].values()
    settings = [pair for service in services for pair in service["environment"].items()]
    passwords = [value for name, value in settings if "PASSWORD" in name]
    assert len(passwords) == 4
    assert all(re.fullmatch(r"\$\{\w+:\?.*\}", value) for value in passwords)
    (port,) = [port for service in services for port in service.get("ports", ())]
    assert port.startswith("127.0.0.1:")
