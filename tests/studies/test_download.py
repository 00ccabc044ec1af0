import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pmlb.pmlb
import pytest

from madgp.errors import MadgpError
from madgp.studies.benchmarks import download


@pytest.fixture
def server(data, monkeypatch):
    """PMLB's own package, pointed at a local copy that holds one of its problems."""
    table = pd.read_csv(data / "blackbox/1_fri_c0.tsv.gz", sep="\t")
    (folder := data / "site/1027_ESL").mkdir(parents=True)
    table.to_csv(folder / "1027_ESL.tsv.gz", sep="\t", index=False)
    handler = partial(SimpleHTTPRequestHandler, directory=folder.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as site:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(pmlb.pmlb, "GITHUB_URL", f"http://127.0.0.1:{site.server_port}")
        threading.Thread(target=site.serve_forever, daemon=True).start()
        yield site
        site.shutdown()


def test_without_a_folder_srbenchs_problems_come_from_pmlb(server, data, run):
    with pytest.warns(UserWarning, match="left out") as absent:
        run("reproduce", "m5gp", "--configuration", 2)
    assert len([w for w in absent if "left out" in str(w.message)]) == 122 - 1
    (line,) = pd.read_csv(data / "out/m5gp.csv").itertuples()
    assert line.name == "1027_ESL" and line.r2 > 0.9


def test_no_connection_gets_a_message_and_leaves_no_file(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(MadgpError, match="cannot fetch 1027_ESL from PMLB"):
        download.blackbox(tmp_path / "pmlb")
    assert not list((tmp_path / "pmlb").iterdir())
