"""What each core hands to the next.

The cores form a chain, and each does what the one before it did a clock earlier, to its own rows.
So no signal reaches more than one core, and the chain itself combines their ranges and moments.
"""

from amaranth.hdl import Cat, Mux, Value, signed
from amaranth.lib import data
from amaranth.utils import ceil_log2, exact_log2

from madgp_golden import moments, wire
from madgp_hdl.design import MOMENT_LANES, STRIDE_ROWS, Design
from madgp_hdl.layouts import SCALE

GROUP_BITS = exact_log2(moments.GROUPS)
LOWEST_KEY, HIGHEST_KEY = 0, 2**32 - 1
EXTREMES = data.StructLayout({"low": 32, "high": 32})
CHOICE_CLOCKS = 18  # more than from a column's last result in the last core to its stored scale


class Chain:
    """The layouts of a design's chain."""

    def __init__(self, design: Design) -> None:
        cores = design.cluster_cores
        self.core = range(cores + 1)
        self.column = range(design.columns)
        self.row = ceil_log2(design.description.core_rows + 2 * design.block_rows)
        self.slot_bits = exact_log2(design.block_rows)
        self.slice = range(design.block_rows // MOMENT_LANES)
        # A core holds each result until its block has passed and its column has a scale.
        self.hold_clocks = design.block_rows + cores + CHOICE_CLOCKS

        # An operand's word is a constant, or an address in the memory that its kind names.
        operand = data.StructLayout({"word": 32, "kind": wire.SOURCE["kind"]})
        self.issue = data.StructLayout(
            {"op": wire.INSTRUCTION["op"], "operands": data.ArrayLayout(operand, wire.OPERANDS)}
        )
        self.retire = data.StructLayout(
            {
                "valid": 1,
                "slot": self.slot_bits,  # the row's place in its block
                "dest": wire.INSTRUCTION["dest"],
                "limit": self.core,  # the row is real in the cores from `core` and below this
            }
        )
        self.level_address = data.StructLayout(
            {"slice": self.slice, "half": 1, "column": self.column}
        )
        self.level = data.StructLayout(
            {"valid": 1, "lane": range(MOMENT_LANES), "address": self.level_address}
        )
        self.scan = data.StructLayout({"address": self.level_address, "is_first": 1})
        self.control = data.StructLayout(
            {
                "core": self.core,
                "stores": 1,  # the second operand's word in that core's rows, at the first's
                "issue": self.issue,
                "retire": self.retire,  # a clock before its result
                "scale": SCALE,  # `hold_clocks` after that result
                "level": self.level,  # `QUANTISE_CLOCKS` after that
                "scan": self.scan,
            }
        )
        self.products = signed(wire.PRODUCT_BITS + ceil_log2(cores * MOMENT_LANES))

    def slice_of(self, slot: Value) -> Value:
        """A *slice* is `MOMENT_LANES` rows of one group, whose products are summed in one clock."""
        return Cat(slot[:GROUP_BITS], slot[exact_log2(STRIDE_ROWS) : self.slot_bits])

    @staticmethod
    def lane_of(slot: Value) -> Value:
        return slot[GROUP_BITS : exact_log2(STRIDE_ROWS)]


def to_key(value: Value) -> Value:
    """An unsigned integer that is ordered as the float is."""
    return Cat(Mux(value[31], ~value[:31], value[:31]), ~value[31])


def from_key(key: Value) -> Value:
    return Cat(Mux(key[31], key[:31], ~key[:31]), ~key[31])
