"""The sequencer: applies each line of the program to a block of rows, block after block."""

from typing import Any

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from madgp_golden import wire
from madgp_golden.program import CENTRED, KEEP, REGISTER, VARIABLE
from madgp_hdl.chain import Chain
from madgp_hdl.design import STRIDE_ROWS, Design
from madgp_hdl.lines import LINE, LineReader
from madgp_hdl.logic import Expression, delay, register


def run_layout(design: Design) -> data.StructLayout:
    """What the command in progress asks for."""
    chain = Chain(design)
    return data.StructLayout(
        {
            "words": range(design.program_words + 1),
            "last_column": chain.column,
            "last_row": chain.row,
            "planes": wire.EXTENT["planes"],
            "full": chain.core,
            "rest": chain.row,
        }
    )


def mark_layout(design: Design) -> data.StructLayout:
    """What the controller needs to know of one row's result of one line."""
    flags = ("emits", "ranges", "sums", "is_centred", "is_first_block", "half", "ends", "is_last")
    return data.StructLayout({"column": Chain(design).column} | dict.fromkeys(flags, 1))


class Sequencer(wiring.Component):
    """A line takes one clock a row, or the latency if that is longer.

    A run that both `ranges` and `sums` does so in one pass if its rows make one block. Otherwise
    it takes two, since no level is known until the last block has given its range.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        chain = self._chain = Chain(design)
        super().__init__(
            {
                "address": In(range(design.program_words)),
                "word": In(32),
                "stores": In(1),
                "run": In(run_layout(design)),
                "ranges": In(1),
                "sums": In(1),
                "start": In(1),
                "may_begin_block": In(1),
                "may_begin_line": In(1),
                "busy": Out(1),
                "block_begun": Out(1),  # one that is to be summed
                "issue": Out(chain.issue),
                "retire": Out(chain.retire),
                "mark": Out(mark_layout(design)),  # with `retire`
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        design, chain, run = self._design, self._chain, self.run
        m.submodules.reader = reader = LineReader(design.program_words)
        line = Signal(LINE, reset_less=True)
        column = Signal(chain.column)
        is_ranging = Signal()
        is_summing = Signal()

        block = Signal(chain.row - chain.slot_bits)
        slot = Signal(chain.slot_bits)
        last_block = run.last_row[chain.slot_bits :]
        is_last_block = register(m, block == last_block)
        ragged_end = register(m, run.last_row[: chain.slot_bits] | (STRIDE_ROWS - 1))
        last_slot = register(m, Mux(is_last_block, ragged_end, design.block_rows - 1))
        last_tick = register(m, Mux(last_slot < design.latency, design.latency, last_slot))
        row = Cat(slot, block)
        issues = Signal()
        emits = line.instruction.emit != KEEP

        def begin_line() -> None:
            m.d.comb += reader.taken.eq(1)
            m.d.sync += [line.eq(reader.line), slot.eq(0)]
            m.next = "issue"

        with m.FSM() as fsm:
            with m.State("idle"):
                is_at_once = ~self.ranges | (last_block == 0)
                m.d.sync += [is_ranging.eq(self.ranges), is_summing.eq(self.sums & is_at_once)]
                m.d.sync += block.eq(0)
                with m.If(self.start):
                    m.next = "block"
            with m.State("block"):
                m.d.sync += column.eq(0)
                with m.If(self.may_begin_block):
                    m.d.comb += self.block_begun.eq(is_summing)
                    m.next = "line"
            with m.State("line"), m.If(self.may_begin_line & reader.is_ready):
                begin_line()
            with m.State("issue"):
                m.d.comb += issues.eq(slot <= last_slot)
                m.d.sync += slot.eq(slot + 1)
                with m.If(slot == last_tick):
                    m.d.sync += column.eq(column + emits)
                    with m.If(line.is_last & ~is_last_block):
                        m.d.sync += block.eq(block + 1)
                        m.next = "block"
                    with m.Elif(line.is_last & self.sums & ~is_summing):
                        m.d.sync += [block.eq(0), is_ranging.eq(0), is_summing.eq(1)]
                        m.next = "block"
                    with m.Elif(line.is_last):
                        m.next = "idle"
                    with m.Elif(self.may_begin_line):
                        begin_line()
                    with m.Else():
                        m.next = "line"
        m.d.comb += [
            self.busy.eq(~fsm.ongoing("idle")),
            reader.enable.eq(self.busy),
            reader.words.eq(run.words),
            *(getattr(reader, n).eq(getattr(self, n)) for n in ("address", "word", "stores")),
        ]

        def operand(source: Expression, payload: Value) -> Expression:
            in_rows = (payload + row)[: (design.row_words - 1).bit_length()]
            in_memory = Mux(source.kind == VARIABLE, in_rows, Cat(source.register, slot))
            is_read = source.kind.matches(VARIABLE, REGISTER)
            # The bits above an address do not matter.
            low = Mux(is_read, in_memory, payload)[: len(in_memory)]
            return Cat(low, payload[len(low) :], source.kind)

        operands = map(operand, line.instruction.sources, line.payloads)
        issue = register(m, Cat(line.instruction.op, *operands))

        retire = Signal(self.retire.shape())
        mark = Signal(self.mark.shape())
        m.d.comb += [
            retire.valid.eq(issues),
            retire.slot.eq(slot),
            retire.dest.eq(line.instruction.dest),
            retire.limit.eq(Mux(row <= run.last_row, run.full + (row < run.rest), 0)),
            mark.column.eq(column),
            mark.emits.eq(issues & emits),
            mark.ranges.eq(is_ranging),
            mark.sums.eq(is_summing),
            mark.is_centred.eq(line.instruction.emit == CENTRED),
            mark.is_first_block.eq(block == 0),
            mark.half.eq(block[0]),
            mark.ends.eq(issues & (slot == last_slot)),
            mark.is_last.eq(line.is_last),
        ]
        leaving = register(m, Cat(retire, mark))
        retiring = register(m, delay(m, leaving, design.latency - 2))
        m.d.comb += [self.issue.eq(issue), Cat(self.retire, self.mark).eq(retiring)]
        return m
