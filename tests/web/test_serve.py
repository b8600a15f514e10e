"""The command."""

import signal
import socket
import subprocess
import sys

import httpx

WITHOUT_THE_EXTRA = "import sys; sys.modules.update(fastapi=None, starlette=None, uvicorn=None)\n"
MAIN = "from gcsearch.cli import main; main()"


def test_it_prints_an_address_that_works_at_once_and_stops_quietly(url):
    command = [sys.executable, "-c", MAIN, "serve", "--db", url, "--collection", "find:contour"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            address = run.stdout.readline().strip()
            overview = httpx.get(f"{address}api/overview", trust_env=False, timeout=60).json()
        finally:
            run.send_signal(signal.SIGINT)
        out, err = run.communicate()
    assert overview["collection"] == "find:contour"
    assert (run.returncode, out, len(err.splitlines())) == (0, "", 1)


def test_a_port_in_use_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        outcome = cli("serve", "--port", port)
    assert outcome.status == 1
    assert f"port {port} (Address already in use)" in outcome.err


def test_without_the_extra_serve_names_it_and_reports_still_work(trained_url, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-c", WITHOUT_THE_EXTRA + MAIN, "--db", trained_url, *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    refused = run("serve")
    assert (refused.returncode, "[web]" in refused.stderr) == (1, True)
    assert run("search", "bicycle", "--report", "out.html").returncode == 0
    assert (tmp_path / "out.html").read_text().count("<figure") == 20
