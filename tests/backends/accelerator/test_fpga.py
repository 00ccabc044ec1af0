"""The `fpga` back end through pyserial, against `madgp emulate` and against broken devices."""

import os
import select
import signal
import socket
import subprocess
import sys
import termios
import threading
import tty
from contextlib import contextmanager
from itertools import count

import numpy as np
import pytest

from madgp import M5GPRegressor
from madgp.backends import open_backend
from madgp.backends.accelerator.inspection import inspect
from madgp.errors import DeviceError, MadgpError
from madgp_golden import wire
from madgp_golden.sets import primitive_set

MAD04 = primitive_set("mad04")


@pytest.fixture(scope="module")
def board():
    """The emulator's process and its terminal's path."""
    arguments = ["emulate", "--board", "ulx3s-25f", "--primitives", "mad04"]
    with subprocess.Popen(
        [sys.executable, "-m", "madgp", *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


@contextmanager
def served(talk):
    """A socket:// URL on this machine, whose one connection `talk` handles."""

    def serve():
        with server.accept()[0] as connection:
            talk(connection)

    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"socket://127.0.0.1:{server.getsockname()[1]}"
        thread.join(10)


def model(backend):
    X = np.random.default_rng(0).uniform(1, 3, (100, 2))
    settings = {"primitives": "mad04", "population_size": 4, "generations": 2, "random_state": 0}
    fitted = M5GPRegressor(backend=backend, **settings).fit(X, X[:, 0] / X[:, 1] + np.sin(X[:, 0]))
    return str(fitted.sympy()), fitted.predict(X).tobytes()


def test_the_self_test_takes_the_boards_own_set(board):
    facts = dict(inspect(f"fpga:{board[1]}", primitive_set("mad10")))
    assert facts["primitives"] == f"mad04 ({MAD04.fingerprint})" and "moments" in facts["self-test"]


def test_one_seed_gives_the_cpus_model(board):
    assert model(f"fpga:{board[1]}@115200") == model("cpu")


def test_so_it_does_with_damaged_bytes_and_a_reset(board):
    process, path = board
    faults = {
        ("in", 300): lambda byte: [],
        ("in", 700): lambda byte: [byte ^ 1],
        ("in", 1200): lambda byte: [byte, byte],
        ("out", 2000): lambda byte: [],
        ("out", 4000): lambda byte: [byte ^ 0x80],
        ("out", 6000): lambda byte: [byte, byte],
        ("out", 8000): lambda byte: process.send_signal(signal.SIGUSR1) or [byte],
    }
    places = {"in": count(), "out": count()}

    def carry(way, data):
        pairs = zip(data, places[way], strict=False)
        return bytes(b for byte, n in pairs for b in faults.pop((way, n), lambda x: [x])(byte))

    def relay(connection):
        with open(os.open(path, os.O_RDWR | os.O_NOCTTY), "r+b", buffering=0) as terminal:
            while True:
                if terminal in select.select([connection, terminal], [], [])[0]:
                    connection.sendall(carry("out", terminal.read(4096)))
                elif data := connection.recv(4096):
                    terminal.write(carry("in", data))
                else:
                    return

    with served(relay) as url:
        assert model(f"fpga:{url}") == model("cpu")
    assert not faults


def test_a_port_in_use_is_refused(board):
    with open_backend(f"fpga:{board[1]}", MAD04), pytest.raises(DeviceError, match="cannot open"):
        open_backend(f"fpga:{board[1]}", MAD04)


@pytest.mark.parametrize("chatter", [b"", bytes([wire.MORE]), b"login: ", b"~?~"])
def test_a_device_that_is_not_an_accelerator_is_an_error_not_a_hang(chatter, monkeypatch):
    monkeypatch.setattr("madgp.backends.accelerator.driver.HELLO_SILENCE", 0.1)
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    done = threading.Event()

    def babble():
        while not done.wait(0.01):
            os.write(ours, chatter)

    thread = threading.Thread(target=babble)
    thread.start()
    try:
        with pytest.raises(DeviceError, match="no intact reply to HELLO"):
            open_backend(f"fpga:{os.ttyname(theirs)}", MAD04)
    finally:
        done.set()
        thread.join()
        os.close(ours), os.close(theirs)


def test_a_bitstream_of_the_earlier_protocol_is_to_be_built_again():
    def refuse(connection):
        """With one word, as that did for any command of a wrong length."""
        while connection.recv(4096):
            connection.sendall(wire.frame(bytes([2, 0, 0, 0])))

    with served(refuse) as url, pytest.raises(DeviceError, match="build it again"):
        open_backend(f"fpga:{url}", MAD04)


def test_a_lost_connection_is_an_error():
    with served(lambda connection: connection.recv(1)) as url:  # noqa: SIM117
        with pytest.raises(DeviceError, match="lost socket://"):
            open_backend(f"fpga:{url}", MAD04)


def test_a_port_that_refuses_its_settings_is_an_error(monkeypatch):
    def refuse(*_):
        raise termios.error(22, "Invalid argument")

    monkeypatch.setattr(termios, "tcsetattr", refuse)
    ours, theirs = os.openpty()
    with pytest.raises(DeviceError, match="cannot open .*Invalid argument"):
        open_backend(f"fpga:{os.ttyname(theirs)}", MAD04)
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize(
    "port", ["", ":", ":@9600", ":{}/absent", ":{}", ":nonsense://x", ":loop://?x"]
)
def test_a_bad_port_is_an_error(port, tmp_path):
    with pytest.raises(MadgpError, match="needs a port|cannot open"):
        open_backend("fpga" + port.format(tmp_path), MAD04)
