"""What the tests of every link share: some work for a back end, and packets made by hand."""

import numpy as np

from madgp.backends.base import Batch
from madgp.backends.golden import GoldenBackend
from madgp_golden import wire
from madgp_golden.floats import to_values
from madgp_golden.sample_programs import sample_program
from madgp_golden.sets import primitive_set
from madgp_golden.wire import Command

MAD04 = primitive_set("mad04")
HELLO_BODY = [0] * wire.DESCRIPTION_WORDS


def work(rows=16, sizes=((4, 2),), seed=0):
    """A table, and a program for each count of lines and columns."""
    rng = np.random.default_rng(seed)
    table = to_values(rng.normal(size=(3, rows)))
    table.view(np.uint32)[0, :3] = [0x7D7E7C7D, 0x7D5E7D5D, 0x5C7D7D7E][:rows]  # a UART escapes all
    return table, [sample_program(rng, lines, columns, len(table)) for lines, columns in sizes]


def answers(backend, table, programs):
    backend.load(table)
    backend.measure(batch := Batch.of(backend.engine, programs))
    return [array.tobytes() for array in (*batch, backend.values(programs[0]))]


def goldens(table, programs):
    return answers(GoldenBackend(MAD04), table, programs)


def packet(command, session, sequence, body=(), is_first=1, is_last=1, cluster=0):
    flags = {"is_first": is_first, "is_last": is_last}
    control = wire.pack(wire.CONTROL, command=command, cluster=cluster, **flags)
    return np.array([control, session, sequence % 2**32, *body], "<u4").tobytes()


def hello(sequence=0, nonce=0):
    return packet(Command.HELLO, nonce, sequence, HELLO_BODY)


def envelope(reply):
    """Its session, sequence number and status."""
    session, sequence, outcome = np.frombuffer(reply, "<u4")[-3:].tolist()
    return session, sequence, wire.Status(wire.unpack(wire.OUTCOME, outcome)["status"])
