import csv
import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import write_scene

CLI = [sys.executable, str(Path(__file__).parents[2] / "cli.py")]


@pytest.fixture
def url(trained_url):
    return trained_url


def test_the_main_job_step_by_step(cli, scenes):
    assert cli("--collection", "c", "add", scenes / "train", "--label-from-folder").status == 0
    trained = cli("train", "car", "--examples", 6, "--collection", "c", "--json").json()
    assert (trained["examples"], trained["negatives"]) == (6, 24)
    hits = cli("search", "car", "--all", "--json", "--collection=c").json()
    assert len(hits) == 32
    assert all("/car/" in hit["key"] for hit in hits[:6])
    assert hits[0].keys() >= {"key", "path", "score", "box"}
    assert [model["name"] for model in cli("models", "--json").json()] == ["bicycle"]
    assert cli("status", "--json", "--collection", "c").json()["images"] == 32


def test_find_takes_one_example_or_several(cli, scenes):
    examples = sorted((scenes / "train/bicycle").iterdir())
    several = cli("find", scenes / "test", "--like", *examples, "--json")
    assert several == cli("find", "--like", examples[0].parent, scenes / "test", "--json")
    assert several == cli("find", "--json", f"--like={examples[0]}", *examples[1:], scenes / "test")
    assert cli("find", "--like", examples[0]).status == 2
    assert len(cli("find", scenes / "test", "--like", examples[0]).out.splitlines()) == 20


def test_after_find_a_missing_model_comes_with_steps_that_work(cli, scenes):
    examples = scenes / "train/car"
    cli("find", scenes / "test", "--like", examples)
    found = "--collection", "find:contour"
    for command in (["search", "car"], ["evaluate", "car"], ["explain", "car", "--sql"]):
        for collection in (found, ("--collection", "absent")):
            assert "With `--collection find:contour`" in cli(*command, *collection).err
        assert "find:contour" not in cli(command[0], "unicorn", *command[2:]).err
    cli("label", "car", examples, *found)
    cli("train", "car", *found)
    assert cli("search", "car", *found).status == 0
    assert "stores no labels" not in cli("search", "unicorn", *found).err


def test_demo_finds_its_bicycles(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("GCSEARCH_HOME", str(tmp_path))
    outcome = cli("demo", "--json", "--limit", 10)
    assert str(tmp_path / "demo.html") in outcome.err
    assert (tmp_path / "demo.html").read_text().count("<rect") == 10
    hits = outcome.json()
    assert [Path(hit["path"]).name[:7] for hit in hits] == ["bicycle"] * 10
    areas = [hit["box"][2] * hit["box"][3] for hit in hits]
    assert sum(areas) / len(areas) < 0.45 * 400 * 300  # Around the bicycles, not the scenes.


def test_an_unreadable_image_is_named_and_the_rest_are_stored(cli, tmp_path):
    write_scene(tmp_path / "good.jpg", "car")
    (tmp_path / "bad.jpg").write_bytes(b"\xff\xd8\xff")
    outcome = cli("add", tmp_path)
    assert outcome.status == 3
    assert "1 image added" in outcome.err
    assert f"Skipped {tmp_path}/bad.jpg: " in outcome.err
    assert "bad.jpg" in cli("status").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["search", "unicorn"], "no model named 'unicorn'"),
        (["search", "bicycle", "--collection", "other"], "no collection named 'other'"),
        (["train", "unicorn"], "labelled 'unicorn'"),
        (["train", "car", "--examples", "0"], "at least 1"),
        (["add", "."], "holds no images"),
        (["add", ""], "not a path"),
        (["add", "nowhere"], "no such file"),
        (["find", ".", "--like", "nowhere.jpg"], "no such file"),
        (["init", "--features", "psychic", "--collection", "new"], "psychic"),
        (["remove", "nothing"], "no image with the key or path"),
        (["sync", "nowhere"], "no folder"),
    ],
)
def test_a_mistake_gets_one_clear_sentence(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*arguments)
    assert (outcome.status, outcome.out) == (1, "")
    assert cause in outcome.err
    assert outcome.err.count("\n") == 1


def test_names_can_neither_steer_a_terminal_nor_run_in_a_spreadsheet(cli, photos, scenes, tmp_path):
    write_scene(tmp_path / "\x1b[2J\n.jpg", "car")
    (tmp_path / "\x1b]0;title\x07.jpg").write_bytes(b"")
    added = cli("add", tmp_path)
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1"]
    photos.add(dict.fromkeys(formulas, scenes / "test/car/0.jpg"))
    table, sheet = cli("search", "bicycle", "--all"), cli("search", "bicycle", "--all", "--csv")

    for text in (added.err, table.out, sheet.out, cli("status").out):
        assert "\\x1b" in text
        assert text.replace("\n", "").isprintable()
    keys = [row["key"] for row in csv.DictReader(io.StringIO(sheet.out))]
    assert len(keys) == len(table.out.splitlines()) == photos.status().images
    assert "'=1+1" in keys
    assert not any(key.lstrip()[0] in "=+-@" for key in keys)


def test_label_sync_and_remove(cli, photos, tmp_path):
    for name in ("car", "house"):
        write_scene(tmp_path / f"{name}.jpg", name)
    cli("add", tmp_path)
    assert cli("label", "car", tmp_path / "car.jpg", "--box", "1,2,30,40").status == 0
    assert cli("label", "car", tmp_path / "house.jpg", "--wrong").status == 0
    assert [found[0].present for found in photos.labels(tmp_path).values()] == [True, False]
    (tmp_path / "car.jpg").unlink()
    assert "Kept 1 image with 1 label" in cli("sync").err
    assert "Would remove 2 images with 2 labels" in cli("remove", tmp_path, "--dry-run").err
    assert "Removed 1 image with 1 label" in cli("sync", "--prune").err


@pytest.mark.parametrize("arguments", [["--help"], ["search", "bicycle"]])
def test_help_and_search_import_nothing_heavy(url, arguments):
    command = [CLI[0], "-X", "importtime", CLI[1], "--db", url, *arguments]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in modules
    assert not modules & {"numpy", "numba", "cv2", "sqlalchemy", "scipy", "PIL"}


def test_a_closed_pipe_ends_a_search_quietly(url):
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"GCSEARCH_DB": url, "PYTHONUNBUFFERED": ""}
    with os.fdopen(writer) as closed:
        ended = subprocess.run(
            [*CLI, "search", "bicycle"], stdout=closed, stderr=subprocess.PIPE, env=environment
        )
    assert (ended.returncode, ended.stderr) == (1, b"")


def test_a_name_that_the_locale_lacks_is_escaped(url, photos, scenes):
    photos.add(scenes / "test/car/0.jpg", key="café 🚲")
    environment = os.environ | {"GCSEARCH_DB": url, "PYTHONIOENCODING": "latin-1"}
    listed = subprocess.check_output([*CLI, "search", "bicycle", "--all"], env=environment)
    assert b"caf\xe9 \\U0001f6b2" in listed


def test_kernels_are_compiled_once(cli, url, scenes):
    arguments = ["find", scenes / "test", "--like", scenes / "train/car"]
    cli(*arguments)
    cli("add", scenes / "test/car", "--collection", "first")
    for command in (arguments, ["add", scenes / "test/car", "--collection", "second"]):
        environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
        log = subprocess.run([*CLI, *command], env=environment, capture_output=True, check=True)
        assert b"data loaded" in log.stdout
        assert b"data saved" not in log.stdout


def test_ctrl_c_ends_an_add_without_a_traceback_and_it_resumes(cli, photos, sql, url, tmp_path):
    write_scene(tmp_path / "0.jpg", "car")
    for number in range(1, 1100):
        os.link(tmp_path / "0.jpg", tmp_path / f"{number}.jpg")
    before = photos.status().images
    with subprocess.Popen([*CLI, "add", tmp_path], stderr=subprocess.PIPE) as adding:
        while adding.poll() is None and not sql(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
            "AND backend_xid IS NOT NULL AND query LIKE '%COPY gcsearch.postings%'"
        ):
            time.sleep(0.002)
        adding.send_signal(signal.SIGINT)
        assert b"Traceback" not in adding.communicate()[1]
    assert adding.returncode == 130
    kept = photos.status().images - before
    assert 0 < kept < 1100
    assert cli("add", tmp_path, "--json").json()["added"] == 1100 - kept
