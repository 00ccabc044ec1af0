"""Small pieces that every pipeline here is written with.

Pipeline registers have no reset: whatever they hold drains out before it is trusted.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data
from amaranth.lib.memory import Memory

from madgp_golden.floats import FRACTION_BITS

Expression = Any
"""An Amaranth value, or a view of one through a layout."""

FLOAT = data.StructLayout({"fraction": FRACTION_BITS, "exponent": 8, "sign": 1})
IN_LUTS = {"ram_style": "distributed"}
UNCHECKED = "no_rw_check"
SHORTEST_RAM_DELAY = 5


def as_signal(m: Module, value: Expression) -> Expression:
    """`value` as a signal, so that its logic is built once however often it is used."""
    signal = Signal(value.shape(), src_loc_at=1)
    m.d.comb += signal.eq(value)
    return signal


def register(m: Module, value: Expression) -> Expression:
    """`value`, one clock later."""
    signal = Signal(value.shape(), reset_less=True, src_loc_at=1)
    m.d.sync += signal.eq(value)
    return signal


def delay(m: Module, value: Expression, clocks: int) -> Expression:
    """`value`, some clocks later. A long delay is a ring in RAM, cheaper than registers."""
    if clocks < SHORTEST_RAM_DELAY:
        for _ in range(clocks):
            value = register(m, value)
        return value
    ring = Memory(shape=value.shape(), depth=clocks - 1, init=[], attrs=IN_LUTS)
    m.submodules += ring
    place = Signal(range(ring.depth))
    m.d.sync += place.eq(Mux(place == ring.depth - 1, 0, place + 1))
    write(m, ring, place, value, 1)
    return read(m, ring, place)


def block_ram(m: Module, name: str, shape: Any, depth: int) -> Memory:
    """A memory in which no word is used before it is written, or while it is being written.

    Telling synthesis so saves it the logic that would settle such a collision.
    """
    memory = m.submodules[name] = Memory(shape=shape, depth=depth, init=[], attrs={UNCHECKED: 1})
    return memory


def read(m: Module, memory: Memory, address: Expression, domain: str = "sync") -> Expression:
    """A new read port's data: a clock after its address, or at once in the "comb" domain."""
    port = memory.read_port(domain=domain)
    m.d.comb += port.addr.eq(address)
    return port.data


def write(
    m: Module, memory: Memory, address: Expression, value: Expression, enable: Expression
) -> None:
    port = memory.write_port()
    m.d.comb += [port.addr.eq(address), port.data.eq(value), port.en.eq(enable)]


def one_of(choices: Iterable[tuple[Expression, Expression]]) -> Expression:
    """The value whose condition holds, where at most one does."""
    return reduce(or_, (Mux(condition, value, 0) for condition, value in choices))


def leading_zeros(value: Value) -> Value:
    """How many zeros stand above the highest one. For a value of zero it means nothing."""
    width = (len(value) - 1).bit_length()

    def count(part: Value, above: int) -> Value:
        if len(part) == 1:
            return Const(above, width)
        upper = 1 << (len(part) - 1).bit_length() - 1
        high, low = part[-upper:], part[:-upper]
        return Mux(high.any(), count(high, above), count(low, above + upper))

    return count(value, 0)


def shift_right_sticky(m: Module, value: Value, distance: Value) -> Value:
    """`value >> distance`, above one more bit that says whether a one was shifted out."""
    lost = []
    for power in reversed(range(len(distance))):
        lost.append(distance[power] & value[: 1 << power].any())
        value = as_signal(m, Mux(distance[power], value >> (1 << power), value))
    return Cat(Cat(lost).any(), value)


def rounds_up(last: Value, half: Value, sticky: Value) -> Value:
    """Round to nearest even, from the last bit kept, the next, and whether any later one is set."""
    return half & (sticky | last)
