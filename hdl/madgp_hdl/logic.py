"""Small pieces that every pipeline here is written with.

Pipeline registers have no reset: whatever they hold drains out before it is trusted.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import chain, count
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
IN_BLOCKS = {"ram_style": "block"}
UNCHECKED = "no_rw_check"
SHORTEST_RAM_DELAY = 5


def as_signal(m: Module, value: Expression, name: str | None = None) -> Expression:
    """`value` as a signal, so that its logic is built once however often it is used."""
    signal = Signal(value.shape(), name=name, src_loc_at=1)
    m.d.comb += signal.eq(value)
    return signal


def name_of(value: Expression) -> str:
    """That of the first signal in `value`."""
    waiting = [Value.cast(value)]
    while waiting:
        first = waiting.pop()
        if isinstance(first, Signal):
            return str(first.name)
        inner = [getattr(first, key) for key in ("test", "value") if hasattr(first, key)]
        inner += [*getattr(first, "operands", ()), *getattr(first, "parts", ())]
        waiting += [part for part in reversed(inner) if isinstance(part, Value)]
    return "constant"


def register(m: Module, value: Expression, name: str | None = None) -> Expression:
    """`value`, one clock later. By default it is named as its variable, or else after its input."""
    signal = Signal(value.shape(), name=name, reset_less=True, src_loc_at=1)
    if Value.cast(signal).name.startswith("$"):
        Value.cast(signal).name = f"{name_of(value)}_q"
    m.d.sync += signal.eq(value)
    return signal


def named(m: Module, name: str, part: Any) -> Any:
    """Add a submodule. If the name is taken, it gets a number."""
    names = chain([name], (f"{name}_{number}" for number in count(2)))
    m.submodules[next(free for free in names if not hasattr(m.submodules, free))] = part
    return part


def delay(
    m: Module,
    value: Expression,
    clocks: int,
    name: str | None = None,
    style: Mapping[str, str] = IN_LUTS,
    places: dict[int, Value] | None = None,
) -> Expression:
    """`value`, some clocks later. A long delay is a ring in RAM, cheaper than registers.

    Rings that are given the same `places` share a counter for each length.
    """
    name = name or name_of(value)
    if clocks < SHORTEST_RAM_DELAY:
        for clock in range(clocks):
            value = register(m, value, f"{name}_d{clock + 1}")
        return value
    ring = Memory(shape=value.shape(), depth=clocks - 1, init=[], attrs=style)
    named(m, f"{name}_ring", ring)
    places = {} if places is None else places
    if clocks not in places:
        place = places[clocks] = Signal(range(ring.depth), name=f"{name}_place")
        m.d.sync += place.eq(Mux(place == ring.depth - 1, 0, place + 1))
    write(m, ring, places[clocks], value, 1)
    return read(m, ring, places[clocks], name=f"{name}_d{clocks}")


def block_ram(m: Module, name: str, shape: Any, depth: int) -> Memory:
    """A memory in which no word is used before it is written, or while it is being written.

    Telling synthesis so saves it the logic that would settle such a collision.
    """
    memory = m.submodules[name] = Memory(shape=shape, depth=depth, init=[], attrs={UNCHECKED: 1})
    return memory


def read(
    m: Module, memory: Memory, address: Expression, domain: str = "sync", name: str | None = None
) -> Expression:
    """A new read port's data: a clock after its address, or at once in the "comb" domain."""
    port = memory.read_port(domain=domain)
    m.d.comb += port.addr.eq(address)
    Value.cast(port.data).name = name or f"at_{name_of(address)}"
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
