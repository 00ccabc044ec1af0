"""The signals of a shared pipeline, and the multiplexers and delays that operators share."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby

from amaranth.hdl import Cat, Const, Module, Value

from madgp_hdl.datapath.cells import Bit, Word, bits_of
from madgp_hdl.logic import as_signal, delay, name_of, one_of, register

Users = frozenset[int]  # opcodes
_RING_BITS = 32  # simulators are quickest on words that their machine has


@dataclass(frozen=True, eq=False)
class Net:
    """A signal, as the source of `Bit`s."""

    value: Value


def word_of(value: Value) -> Word:
    return bits_of(Net(value), len(value))


def value_of(word: Word) -> Value:
    """The bits as few slices."""

    def run_of(item: tuple[int, Bit]) -> object:
        position, bit = item
        return bit.source and (bit.source, bit.place - position, bit.inverted)

    pieces = []
    for _, items in groupby(enumerate(word), run_of):
        run = [bit for _, bit in items]
        if run[0].source is None:
            pieces.append(Const(sum(bit.inverted << i for i, bit in enumerate(run)), len(run)))
        else:
            piece = run[0].source.value[run[0].place : run[-1].place + 1]
            pieces.append(~piece if run[0].inverted else piece)
    return Cat(pieces)


class Nets:
    """Builds logic whose inputs depend on the operator that is passing through."""

    def __init__(self, m: Module, op: Value) -> None:
        """`op` comes one clock before clock 0, so that each decision on it can be registered."""
        self._m = m
        self._ops = [op]
        self._decoded: dict[tuple[Users, int], Value] = {}
        self._registered: dict[Net, Net] = {}

    def registered(self, bit: Bit, clock: int) -> Bit:
        """The same bit on the next clock, which is `clock`."""
        if bit.source is None:
            return bit
        if bit.source not in self._registered:
            name = f"{_origin(bit.source.value)}_at{clock}"
            self._registered[bit.source] = Net(register(self._m, bit.source.value, name))
        return Bit(self._registered[bit.source], bit.place, bit.inverted)

    def chosen(self, words: Mapping[int, Word], clock: int, name: str) -> Word:
        """Each operator's own word."""
        users = _users(words.items())
        if len(users) == 1:
            return next(iter(users))
        choices = ((self._is_one_of(ops, clock), value_of(word)) for word, ops in users.items())
        return word_of(as_signal(self._m, one_of(choices), name))

    def delayed(self, bits: Iterable[tuple[int, Bit]], clock: int, clocks: int) -> dict[Bit, Bit]:
        """Where these bits are some clocks later. Bits of different operators share a lane."""
        users = _users((op, (bit,)) for op, bit in bits)
        order = {net: i for i, net in enumerate(dict.fromkeys(bit.source for (bit,) in users))}
        lanes: list[dict[Users, Bit]] = []
        for (bit,), ops in sorted(users.items(), key=lambda u: (order[u[0][0].source], u[0][0][1])):
            free = next((lane for lane in lanes if all(map(ops.isdisjoint, lane))), None)
            if free is None:
                lanes.append({ops: bit})
            else:
                free[ops] = bit

        inputs: Word = ()
        for sharers, alike in groupby(lanes, list):
            run = list(alike)
            words = {op: tuple(lane[ops] for lane in run) for ops in sharers for op in sorted(ops)}
            inputs += self.chosen(words, clock, f"parked_at{clock}")
        outputs: Word = ()
        places: dict[int, Value] = {}
        for start in range(0, len(inputs), _RING_BITS):
            part = value_of(inputs[start : start + _RING_BITS])
            outputs += word_of(
                delay(self._m, part, clocks, f"parked{clock}_{start // _RING_BITS}", places=places)
            )
        return {bit: out for lane, out in zip(lanes, outputs, strict=True) for bit in lane.values()}

    def _is_one_of(self, ops: Users, clock: int) -> Value:
        while len(self._ops) <= clock:
            self._ops.append(register(self._m, self._ops[-1], f"op_at{len(self._ops) - 1}"))
        if (ops, clock) not in self._decoded:
            table = Const(sum(1 << op for op in ops), 1 << len(self._ops[0]))
            is_among = table.bit_select(self._ops[clock], 1)
            name = f"is_op_{'_'.join(map(str, sorted(map(int, ops))))}_at{clock}"
            self._decoded[ops, clock] = register(self._m, is_among, name)
        return self._decoded[ops, clock]


def _origin(value: Value) -> str:
    return re.sub(r"_at\d+$", "", name_of(value))


def _users(words: Iterable[tuple[int, Word]]) -> dict[Word, Users]:
    users: dict[Word, Users] = {}
    for op, word in words:
        users[word] = users.get(word, frozenset()) | {op}
    return users
