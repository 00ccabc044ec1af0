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


class Chain:
    """The layouts of a design's chain."""

    def __init__(self, design: Design) -> None:
        self.core = max(ceil_log2(design.cores), 1)
        self.column = range(design.columns)
        self.row = ceil_log2(design.description.core_rows + 2 * design.block_rows)
        self.slot_bits = exact_log2(design.block_rows)
        self.slice = range(design.block_rows // MOMENT_LANES)

        # An operand's word is a constant, or an address in the memory that its kind names.
        operand = data.StructLayout({"word": 32, "kind": wire.INSTRUCTION["left"]})
        self.issue = data.StructLayout(
            {"op": wire.INSTRUCTION["op"], "left": operand, "right": operand}
        )
        # These borrow the operands' words: left is an address, and right a value or a row count.
        self.store = data.StructLayout({"value": 1, "rows": 1})
        self.retire = data.StructLayout(
            {
                "valid": 1,
                "row": self.row,
                "dest": wire.INSTRUCTION["dest"],
                "emit": 1,
                "column": self.column,
            }
        )
        self.level_address = data.StructLayout(
            {"slice": self.slice, "half": 1, "column": self.column}
        )
        self.scan = data.StructLayout({"address": self.level_address, "is_first": 1})
        self.control = data.StructLayout(
            {
                "core": self.core,  # for `store`, and for `retire` if `alone`
                "alone": 1,
                "store": self.store,
                "issue": self.issue,
                "retire": self.retire,  # a clock before its result
                "scale": SCALE,  # with `retire`
                "scan": self.scan,
            }
        )
        # Of the results for one row of each core so far: how many are real, and their extreme keys.
        self.extremes = data.StructLayout({"count": range(design.cores + 1), "low": 32, "high": 32})
        self.products = signed(2 * moments.BITS - 1 + ceil_log2(design.cores * MOMENT_LANES))

    def slice_of(self, row: Value) -> Value:
        """A *slice* is `MOMENT_LANES` rows of one group, whose products are summed in one clock."""
        return Cat(row[:GROUP_BITS], row[exact_log2(STRIDE_ROWS) : self.slot_bits])

    @staticmethod
    def lane_of(row: Value) -> Value:
        return row[GROUP_BITS : exact_log2(STRIDE_ROWS)]

    def half_of(self, row: Value) -> Value:
        """Blocks fill the two halves of the level memory in turn."""
        return row[self.slot_bits]


def to_key(value: Value) -> Value:
    """An unsigned integer that is ordered as the float is."""
    return Cat(Mux(value[31], ~value[:31], value[:31]), ~value[31])


def from_key(key: Value) -> Value:
    return Cat(Mux(key[31], key[:31], ~key[:31]), ~key[31])
