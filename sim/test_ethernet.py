"""A board's design behind LiteEth, on a network that exists only in the simulation."""

from collections import deque
from itertools import count

import numpy as np
import pytest
from sessions import MAD04, answers, envelope, goldens, hello, packet, work

from madgp.backends.accelerator import frames
from madgp.backends.accelerator.backend import AcceleratorBackend
from madgp.backends.accelerator.ethernet_emulator import BOARD, EthernetEmulator
from madgp.backends.accelerator.frames import Datagram
from madgp.errors import DeviceError
from madgp_boards import find_board
from madgp_golden import wire
from madgp_golden.wire import Command, Status

HOST, OTHER = ("10.0.0.1", 1000), ("10.0.0.2", 1000)
# Commands and replies of several packets.
JOB = work(rows=150, sizes=[(6, 2), (14, 12), (9, 4), (260, 3)])


class Network:
    def __init__(self):
        self.board = EthernetEmulator(find_board("ecpix5-85").design(MAD04, 1))
        self.heard = {}

    def run(self, until=lambda: False):
        while not until() and not self.board.is_idle:
            self.board.step()
            while self.board.outgoing:
                peer, payload = self.board.outgoing.popleft()
                self.heard.setdefault(peer, deque()).append(payload)

    def ask(self, peer, *packets):
        """The replies to that peer."""
        for each in packets:
            self.board.send(Datagram(peer, wire.with_check(each)))
        self.run()
        return [wire.checked(payload) for payload in self.heard.pop(peer, [])]

    def session(self, peer):
        session = envelope(*self.ask(peer, hello()))[0]
        assert envelope(*self.ask(peer, packet(Command.PING, session, 1)))[2] == Status.OK
        return session


class Host:
    """A link. `fault` turns each packet, in either direction, into those that arrive now."""

    name = "the network"

    def __init__(self, network, peer=HOST, fault=lambda way, packet: [packet]):
        self.network, self.peer, self.fault, self.arrived = network, peer, fault, deque()

    def send(self, packet):
        for each in self.fault("out", wire.with_check(packet)):
            self.network.board.send(Datagram(self.peer, each))

    def receive(self, seconds):
        heard = self.network.heard.setdefault(self.peer, deque())
        while not self.arrived:
            self.network.run(until=lambda: heard)
            if not heard:
                return None
            self.arrived += self.fault("in", heard.popleft())
        return wire.checked(self.arrived.popleft()) or b""

    def close(self):
        pass


@pytest.fixture
def network():
    network = Network()
    yield network
    network.board.close()


def unreliable(seed, lost=0.0, repeated=0.0, late=0.0, damaged=0.0, longest=4):
    rng, held = np.random.default_rng(seed), {"in": [], "out": []}

    def fault(way, data):
        if rng.random() < damaged:
            place = rng.integers(len(data))
            data = data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]
        for _ in range((rng.random() >= lost) + (rng.random() < repeated)):
            held[way].append([rng.integers(1, longest) if rng.random() < late else 0, data])
        due = [data for wait, data in held[way] if wait == 0]
        held[way] = [[wait - 1, data] for wait, data in held[way] if wait]
        return due

    return fault


def test_a_clean_network_needs_one_wait_for_a_batch(network):
    backend = AcceleratorBackend(Host(network), MAD04)
    assert answers(backend, *JOB) == goldens(*JOB)
    before = backend.driver.traffic.waits
    job = work(rows=8, sizes=[(5, 2)] * 64)
    assert answers(backend, *job) == goldens(*job)
    assert backend.driver.traffic.retries == 0
    assert backend.driver.traffic.waits - before == 3  # the table, the batch and the values


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 20))]
)
@pytest.mark.parametrize(
    "faults",
    [
        {"lost": 0.2},
        {"repeated": 1},
        {"late": 0.4},
        {"damaged": 0.2},
        {"lost": 0.05, "repeated": 0.5, "late": 0.3, "longest": 40},
    ],
    ids=" ".join,
)
def test_an_unreliable_network_changes_no_result(network, faults, seed):
    backend = AcceleratorBackend(Host(network, fault=unreliable(seed, **faults)), MAD04)
    for job in (JOB, work(rows=150, sizes=[(9, 4)] * 3, seed=1)):  # late loads would spoil this
        assert answers(backend, *job) == goldens(*job)
    assert backend.driver.traffic.retries or faults == {"repeated": 1}


@pytest.mark.parametrize("event", ["reset", "second host"])
def test_losing_the_session_at_any_time_changes_no_result(network, event):
    job, rival = work(sizes=[(4, 2)] * 2), work(seed=1)

    def take_over():
        assert answers(AcceleratorBackend(Host(network, OTHER), MAD04), *rival) == goldens(*rival)

    for place in range(12):
        countdown = count(-place)

        def fault(way, data, countdown=countdown):
            if next(countdown) == 0:
                network.board.reset() if event == "reset" else take_over()
            return [data]

        assert answers(AcceleratorBackend(Host(network, fault=fault), MAD04), *job) == goldens(*job)
        assert next(countdown) > 0


def test_a_second_host_that_keeps_taking_the_board_is_a_clear_error(network):
    def fault(way, data):
        if way == "out" and data[0] % 16 == Command.MEASURE:
            network.session(OTHER)
        return [data]

    with pytest.raises(DeviceError, match="no other program or host"):
        answers(AcceleratorBackend(Host(network, fault=fault), MAD04), *work())


def test_a_board_that_falls_silent_is_a_clear_error(network):
    backend = AcceleratorBackend(link := Host(network), MAD04)
    link.fault = lambda way, data: []
    with pytest.raises(DeviceError, match="no intact reply to LOAD"):
        answers(backend, *work())


def test_only_commands_in_order_are_obeyed(network):
    session = network.session(HOST)

    def answered(*numbers, **flags):
        replies = network.ask(HOST, *(packet(Command.PING, session, n, **flags) for n in numbers))
        return [envelope(reply)[1] for reply in replies]

    assert answered(1, 5, 5, 4, 6, 2**31, 2**32 - 1, 3) == [5, 6, 2**31, 2**32 - 1, 3]
    assert answered(4, is_first=0) == answered(5, is_last=0) == answered(7, is_first=0) == []
    assert answered(6, is_first=0) == [6]


def test_an_address_that_is_not_proved_gets_no_more_than_was_sent(network):
    own = network.session(HOST)
    offer = envelope(*network.ask(("10.0.0.3", 1000), hello(nonce=1)))[0]
    extent = wire.pack(wire.EXTENT, rows=8, columns=31, planes=4)
    job = [extent, wire.pack(wire.SPREAD, rest=0, first=0, full=1), 0, 0, 0, 0]
    forged = [packet(Command.HELLO, 0, 9, [0] * words) for words in (0, 17)]
    forged += [packet(Command.MEASURE, session, 9, job) for session in (0, own, offer)]
    for victim in (OTHER, (HOST[0], 1001)):
        for each in forged:
            (reply,) = network.ask(victim, each)
            assert len(reply) <= len(each) and envelope(reply)[2] != Status.OK
    assert len(*network.ask(OTHER, hello())) == len(hello())
    assert network.heard == {}
    assert sum(map(len, network.ask(HOST, packet(Command.MEASURE, own, 9, job)))) > 20_000


def test_each_offer_is_new_unless_the_same_hello_comes_again(network):
    offers = [envelope(*network.ask(HOST, hello(nonce=n // 2)))[0] for n in range(64)]
    assert offers[::2] == offers[1::2] and len(set(offers)) == 32
    assert 400 < np.unpackbits(np.uint32(offers[::2]).view(np.uint8)).sum() < 624


def test_an_offer_that_was_taken_is_not_made_again(network):
    assert network.session(HOST) != envelope(*network.ask(HOST, hello()))[0]


def test_one_core_may_hold_all_its_rows_as_the_rest(network):
    extent = wire.pack(wire.EXTENT, rows=8, columns=1, planes=1)
    body = [extent, wire.pack(wire.SPREAD, rest=8, first=0, full=0), 0, 0, 0, 0]
    (reply,) = network.ask(HOST, packet(Command.RANGES, network.session(HOST), 2, body))
    assert envelope(reply)[2] == Status.OK


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 20))]
)
def test_nothing_malformed_hangs_the_board(network, seed):
    rng, session = np.random.default_rng(seed), network.session(HOST)
    good = frames.udp_frame(BOARD, Datagram(HOST, wire.with_check(hello())))
    for sequence in range(2, 300):
        extent = wire.pack(
            wire.EXTENT, rows=rng.integers(40), columns=rng.integers(6), planes=sequence
        )
        body = [extent, rng.choice([0, 1 << 25, 77]), *rng.integers(2**32, size=6)][
            : rng.integers(9)
        ]
        flags = dict(zip(("is_first", "is_last"), map(int, rng.random(2) < 0.8), strict=True))
        command = packet(rng.integers(9), session, sequence, body, **flags)
        changed = bytearray(good)
        changed[rng.integers(12, 46)] = rng.integers(256)
        network.board.send(Datagram(HOST, wire.with_check(command)))
        network.board.send(Datagram(HOST, wire.with_check(command[: rng.integers(13)])))
        network.board.send(Datagram(OTHER, rng.bytes(rng.choice([0, 1, 5, 18, 19, 99]))))
        network.board.incoming += [bytes(changed), good[: rng.integers(len(good))]]
        network.board.incoming.append(frames.arp_frame(BOARD, rng.integers(4), OTHER[0]))
        if sequence % 100 == 0:  # more than the board has room for
            network.board.send(Datagram(HOST, wire.with_check(hello() + bytes(9000))))
        if sequence % 20 == 0:
            network.run()
    network.run()
    assert {envelope(wire.checked(r))[2] for r in network.heard.pop(HOST)} >= set(list(Status)[:4])
    assert answers(AcceleratorBackend(Host(network), MAD04), *work()) == goldens(*work())


def test_a_sender_who_answers_no_arp_only_delays_the_host(network):
    backend = AcceleratorBackend(Host(network), MAD04)
    network.board.absent.add(OTHER[0])
    network.board.send(Datagram(OTHER, wire.with_check(hello())))
    assert answers(backend, *work()) == goldens(*work())
    assert OTHER not in network.heard
