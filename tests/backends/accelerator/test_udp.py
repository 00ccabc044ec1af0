"""The `fpga` back end over UDP, against `madgp emulate` and mocks on the loopback address."""

import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest

from madgp import M5GPRegressor
from madgp.backends import open_backend
from madgp.backends.accelerator.inspection import inspect
from madgp.errors import DeviceError, MadgpError
from madgp_golden.sets import primitive_set

MAD04 = primitive_set("mad04")


@pytest.fixture(scope="module")
def board():
    """The emulator's process and its URL."""
    arguments = "emulate --board ecpix5-85 --link ethernet --primitives mad04 --cores 1"
    with subprocess.Popen(
        [sys.executable, "-m", "madgp", *arguments.split()],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("udp://127.0.0.1:")
            yield process, url
        finally:
            process.terminate()


@contextmanager
def served(talk):
    """The URL of a socket that calls `talk(socket, datagram, sender)` for each that comes."""
    done = threading.Event()

    def serve():
        while not done.is_set():
            if select.select([server], [], [], 0.05)[0]:
                talk(server, *server.recvfrom(2048))

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        (thread := threading.Thread(target=serve)).start()
        try:
            yield f"udp://127.0.0.1:{server.getsockname()[1]}"
        finally:
            done.set()
            thread.join()


def model(backend):
    X = np.random.default_rng(0).uniform(1, 3, (60, 2))
    settings = {"primitives": "mad04", "population_size": 32, "generations": 6, "random_state": 0}
    fitted = M5GPRegressor(backend=backend, **settings).fit(X, X[:, 0] / X[:, 1] + np.sin(X[:, 0]))
    return str(fitted.sympy()), fitted.predict(X).tobytes()


def test_the_self_test_reports_the_links_rate_and_round_trip(board):
    facts = dict(inspect(f"fpga:{board[1]}", MAD04))
    assert "moments" in facts["self-test"] and facts["link"].startswith("0 commands")
    assert float(facts["round trip"].removesuffix(" ms")) > 0 < float(facts["rate"].split()[0])


def test_one_seed_gives_the_cpus_model_with_a_hundredth_lost_and_a_reset(board):
    (process, url), rng, hosts, lost = board, np.random.default_rng(0), [], []
    emulator = "127.0.0.1", urlsplit(url).port

    def relay(server, datagram, sender):
        hosts.extend([sender] * (sender != emulator))
        lost.append(rng.random() < 0.01)
        if len(lost) == 300:
            process.send_signal(signal.SIGUSR1)
        if not lost[-1]:
            server.sendto(datagram, hosts[-1] if sender == emulator else emulator)

    with served(relay) as relayed:
        assert model(f"fpga:{relayed}") == model("cpu")
    assert sum(lost) >= 5


@pytest.mark.parametrize("reply", [None, b"", b"hello there!"])
def test_a_device_that_is_no_accelerator_is_an_error(reply, monkeypatch):
    monkeypatch.setattr("madgp.backends.accelerator.driver.HELLO_SILENCE", 0.1)
    with (
        served(lambda server, _, sender: reply is None or server.sendto(reply, sender)) as url,
        pytest.raises(DeviceError, match="no intact reply to HELLO"),
    ):
        open_backend(f"fpga:{url}", MAD04)


def test_a_server_that_has_stopped_is_an_error():
    with served(print) as url:
        pass
    with pytest.raises(DeviceError, match="cannot reach udp://127.0.0.1"):
        open_backend(f"fpga:{url}", MAD04)


@pytest.mark.parametrize("rest", ["", "127.0.0.1", ":5", "127.0.0.1:0", "127.0.0.1:70000", "[:x"])
def test_a_url_without_a_host_and_a_port_is_an_error(rest):
    with pytest.raises(MadgpError, match="needs a host and a port"):
        open_backend(f"fpga:udp://{rest}", MAD04)
