"""The sequencer: applies each line of the program to a block of rows, block after block."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from madgp_golden.moments import GROUPS
from madgp_golden.program import REGISTER, VARIABLE
from madgp_hdl.chain import Chain
from madgp_hdl.design import STRIDE_ROWS, Design
from madgp_hdl.layouts import LINE, SCALE
from madgp_hdl.logic import Expression, block_ram, delay, read, register, write


def run_layout(design: Design) -> data.StructLayout:
    """What the command in progress asks for."""
    return data.StructLayout(
        {
            "last_line": range(design.lines),
            "last_column": range(design.columns),
            "last_row": Chain(design).row,
        }
    )


class Sequencer(wiring.Component):
    """A line takes one clock a row, and none is lost between lines.

    In a last block with fewer rows than the latency, a line that reads a register has to wait.

    `block_begun` and `block_ended` pulse when a block's first line is issued, and with the `retire`
    of its last result.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        chain = self._chain = Chain(design)
        super().__init__(
            {
                "address": In(range(design.lines)),
                "new_line": In(LINE),
                "store_line": In(1),
                "new_scale": In(SCALE),
                "store_scale": In(1),
                "run": In(run_layout(design)),
                "whole_slices": In(1),
                "start": In(1),
                "may_begin_block": In(1),
                "may_begin_line": In(1),
                "busy": Out(1),
                "held": Out(1),  # by `may_begin_line`
                "block_begun": Out(1),
                "block_ended": Out(1),
                "issue": Out(chain.issue),
                "retire": Out(chain.retire),
                "scale": Out(SCALE),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design, chain, run = self._design, self._chain, self.run
        program = block_ram(m, "program", LINE, design.lines)
        scales = block_ram(m, "scales", SCALE, design.columns)
        write(m, program, self.address, self.new_line, self.store_line)
        write(m, scales, self.address, self.new_scale, self.store_scale)

        # A line lasts for at least `GROUPS` clocks, so the next is always fetched in time.
        next_address = Signal.like(self.address)
        fetched = register(m, read(m, program, next_address))
        line, is_last_line = Signal(LINE, reset_less=True), Signal()
        column = Signal(chain.column)

        block = Signal(chain.row - chain.slot_bits)
        is_last_block = register(m, block == run.last_row[chain.slot_bits :])
        padding = Mux(self.whole_slices, STRIDE_ROWS - 1, GROUPS - 1)
        ragged_end = register(m, run.last_row[: chain.slot_bits] | padding)
        last_slot = register(m, Mux(is_last_block, ragged_end, design.block_rows - 1))
        must_wait = (fetched.instruction.left == REGISTER) | (fetched.instruction.right == REGISTER)
        is_short = last_slot < design.latency
        last_tick = register(m, Mux(is_short & must_wait, design.latency, last_slot))
        slot = Signal(chain.slot_bits)
        row, issues = Cat(slot, block), Signal()

        def begin_line() -> None:
            is_last = next_address == run.last_line
            m.d.sync += [
                line.eq(fetched),
                is_last_line.eq(is_last),
                next_address.eq(Mux(is_last, 0, next_address + 1)),
                slot.eq(0),
            ]
            m.next = "issue"

        with m.FSM() as fsm:
            with m.State("idle"):
                m.d.sync += block.eq(0)
                with m.If(self.start):
                    m.next = "block"
            with m.State("block"):
                m.d.sync += column.eq(0)
                with m.If(self.may_begin_block):
                    m.d.comb += self.block_begun.eq(1)
                    m.next = "line"
            with m.State("line"):
                m.d.comb += self.held.eq(~self.may_begin_line)
                with m.If(self.may_begin_line):
                    begin_line()
            with m.State("issue"):
                m.d.comb += issues.eq(slot <= last_slot)
                m.d.sync += slot.eq(slot + 1)
                with m.If(slot == last_tick):
                    m.d.sync += column.eq(column + line.instruction.emit)
                    with m.If(is_last_line & is_last_block):
                        m.next = "idle"
                    with m.Elif(is_last_line):
                        m.d.sync += block.eq(block + 1)
                        m.next = "block"
                    with m.Elif(self.may_begin_line):
                        begin_line()
                    with m.Else():
                        m.next = "line"
        m.d.comb += self.busy.eq(~fsm.ongoing("idle"))

        def operand(kind: Value, payload: Value) -> Expression:
            in_registers = Cat(payload[: len(line.instruction.dest)], slot)
            in_rows = (payload + row)[: (design.row_words - 1).bit_length()]
            word = Mux(kind == REGISTER, in_registers, Mux(kind == VARIABLE, in_rows, payload))
            return Cat(word, kind)

        instruction = line.instruction
        sources = operand(instruction.left, line.left), operand(instruction.right, line.right)
        m.d.comb += self.issue.eq(register(m, Cat(instruction.op, *sources)))

        retire = Cat(issues, row, instruction.dest, instruction.emit, column)
        coming = chain.retire(delay(m, register(m, retire), design.latency - 2))
        m.d.comb += [
            self.retire.eq(register(m, coming)),
            self.scale.eq(read(m, scales, coming.column)),
            self.block_ended.eq(
                delay(m, issues & is_last_line & (slot == last_slot), design.latency)
            ),
        ]
        return m
