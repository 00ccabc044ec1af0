"""Packed lines, run by an interpreter that has a core's registers and ports."""

import numpy as np
import pytest

from madgp.backends.accelerator.packing import pack
from madgp.backends.base import column_count
from madgp.formulas.assembler import assemble
from madgp.formulas.parsing import parse
from madgp_golden import wire
from madgp_golden.fused import core_recipes
from madgp_golden.interpreter import apply
from madgp_golden.operands import sample_operands
from madgp_golden.operators import Op
from madgp_golden.program import CENTRED, CONSTANT, KEEP, OP, REGISTER, VARIABLE, operand, run
from madgp_golden.sample_programs import sample_program
from madgp_golden.sets import primitive_set

MAD04 = primitive_set("mad04")
RECIPES = core_recipes(MAD04)
TABLE = sample_operands(200, seed=0)


def packed(program, piece=None):
    piece = piece or [0, *[column_count(program)] * 3]
    return pack(MAD04, program[None], np.int32([len(program)]), np.array([[0, *piece]]))


def interpret(lines):
    words, registers, columns = iter(lines.words.tolist()), {}, []
    for word in words:
        fields, sources = wire.unpack(wire.INSTRUCTION, word), []
        for side in range(wire.OPERANDS):
            kind, register = wire.unpack(
                wire.SOURCE, fields["sources"] >> side * wire.SOURCE_BITS
            ).values()
            sources.append((kind, register if kind == REGISTER else next(words)))
        arity = Op(fields["op"]).arity if fields["op"] in list(Op) else 3
        first, _, third = sources
        assert arity < 3 or first == third or third[0] == CONSTANT or first[0] != third[0]
        memories = {REGISTER: registers, VARIABLE: TABLE}
        operands = [
            np.full(TABLE.shape[1], at, np.uint32).view("f4")
            if kind == CONSTANT
            else memories[kind][at]
            for kind, at in sources[:arity]
        ]
        registers[fields["dest"]] = apply(RECIPES[fields["op"]], *operands)
        columns += [registers[fields["dest"]]] * (fields["emit"] != KEEP)
    return np.array(columns)


@pytest.mark.parametrize("seed", range(60))
def test_packing_changes_no_bit(seed):
    rng = np.random.default_rng(seed)
    program = sample_program(rng, 40, 8, len(TABLE))
    program[:, OP] = rng.choice([Op.ADD, Op.ADD, Op.MUL, Op.MUL, Op.SUB, Op.DIV, Op.ABS], 40)
    program = np.vstack([program, program[: seed % 20]])  # which is mostly shared
    wanted = run(MAD04, program, TABLE)
    assert interpret(packed(program)).tobytes() == wanted.tobytes()
    assert interpret(packed(program, [1, 3, 5, 6])).tobytes() == wanted[[1, 2, 5]].tobytes()


@pytest.mark.parametrize(
    ("terms", "lines"),
    [(["a*b + 2"], 1), (["(a + 1)*b"], 1), (["a*b + 2", "a*b"], 2), (["sin(a)*3 + b"], 2)],
)
def test_a_private_arithmetic_step_takes_no_line(terms, lines):
    assert packed(assemble([parse(term, ["a", "b"]) for term in terms])).lines[0] == lines


def sines(count, emit=KEEP):
    return [[Op.SIN, r, operand(CONSTANT, 0x4000_0000 + r), 0, emit] for r in range(count)]


def test_equal_steps_are_shared_only_while_the_registers_last():
    def twice(count):
        steps = [
            [line, [Op.ABS, 31, operand(REGISTER, line[1]), 0, CENTRED]] for line in sines(count)
        ]
        return np.array(steps * 2).reshape(-1, 5)

    for count, lines in ((15, 3 * 15), (17, 4 * 17)):
        assert packed(twice(count)).lines[0] == lines
        assert (
            interpret(packed(twice(count))).tobytes() == run(MAD04, twice(count), TABLE).tobytes()
        )


@pytest.mark.parametrize("count", [wire.REGISTERS, wire.REGISTERS + 1])
def test_a_program_with_too_many_live_results_gets_no_words(count):
    uses = [[Op.ABS, 31, operand(REGISTER, r), 0, CENTRED] for r in range(count)]
    assert bool(len(packed(np.array(sines(count) + uses)).words)) == (count == wire.REGISTERS)
