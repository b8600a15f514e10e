"""A few of the kills that ``benchmarks.kills`` makes by the hundred."""

import shutil

import gcsearch
from benchmarks import kills
from gcsearch.db.embedded import EmbeddedServer
from tests.plugin.kit import on_both_servers


@on_both_servers
def test_nothing_acknowledged_is_lost(server, coarse, tmp_path, monkeypatch, request):
    monkeypatch.setenv("GCSEARCH_PG_BIN", str(server.bin))
    doomed = EmbeddedServer(tmp_path)
    try:
        gcsearch.migrate(doomed.start())
        tally = kills.run(doomed, 8, seed=request.node.callspec.params["server"])
    finally:
        doomed.stop(immediately=True)
        shutil.rmtree(tmp_path / "server")
    assert {victim for _, victim, cut_short in tally if cut_short} == set(kills.VICTIMS)
