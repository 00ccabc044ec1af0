"""Follows the guide, with a server on the loopback address in front of a simulated block."""

import re
import select
import socket
import threading
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import madgp
from madgp.backends import open_backend
from madgp.backends.accelerator import AcceleratorBackend, open_link
from madgp.errors import MadgpError
from madgp_golden.sets import primitive_set

GUIDE = Path(__file__).parents[2] / "docs" / "guides" / "add-a-link.md"
MAD04 = primitive_set("mad04")
X = np.random.default_rng(0).uniform(1, 3, (40, 2))
y = X[:, 0] / X[:, 1] + np.sin(X[:, 0])


@pytest.fixture
def port():
    block = open_link("sim", MAD04)

    def serve():
        with server.accept()[0] as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                if select.select([connection], [], [], 0)[0]:
                    if not (size := connection.recv(2, socket.MSG_WAITALL)):
                        return
                    block.send(connection.recv(int.from_bytes(size, "little"), socket.MSG_WAITALL))
                elif packet := block.receive(0.01):
                    connection.sendall(len(packet).to_bytes(2, "little") + packet)

    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield server.getsockname()[1]
        thread.join(10)


def test_the_guides_link_gives_the_cpus_model(port):
    scope = {"host": "127.0.0.1", "port": port, "X": X, "y": y}
    for code in re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL):
        exec(code, scope)
    model = scope["model"]
    on_cpu = clone(model).set_params(backend="cpu").fit(X, y)
    assert model.predict(X).tobytes() == on_cpu.predict(X).tobytes()
    assert scope["backend"].driver.traffic.packets > 100


def test_a_back_end_stays_open_for_clones_and_is_not_saved(quick, tmp_path):
    with AcceleratorBackend(open_link("sim", MAD04), MAD04) as backend:
        model = quick(backend=backend, primitives="mad04", generations=1, population_size=4)
        model.fit(X, y).save(tmp_path / "model.json")
        assert (clone(model).fit(X, y).predict(X) == model.predict(X)).all()
        found = madgp.evaluate("x0", X, primitives="mad04", backend=backend)
        assert (found[:, 0] == np.float32(X[:, 0])).all()
        with pytest.raises(MadgpError, match="has the mad04 primitives, not mad10"):
            quick(backend=backend).fit(X, y)
    assert madgp.load(tmp_path / "model.json").backend == "auto"
    with pytest.raises(MadgpError, match="has been closed"):
        model.fit(X, y)


def test_what_is_no_link_or_no_accelerator_is_refused(quick):
    with pytest.raises(MadgpError, match="needs `send` and `receive`"):
        AcceleratorBackend(object(), MAD04)
    with pytest.raises(MadgpError, match="a name or an AcceleratorBackend"):
        quick(backend=open_backend("cpu", MAD04)).fit(X, y)
