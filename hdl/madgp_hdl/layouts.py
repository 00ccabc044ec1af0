"""The words of `madgp_golden.wire`, as Amaranth's layouts."""

from amaranth.lib import data

from madgp_golden import wire

PACKET_WORD = data.StructLayout({"word": 32, "last": 1})
HEADER = data.StructLayout(wire.HEADER)
EXTENT = data.StructLayout(wire.EXTENT)
SCALE = data.StructLayout(wire.SCALE)
LINE = data.StructLayout(
    {"instruction": data.StructLayout(wire.INSTRUCTION), "left": 32, "right": 32}
)
