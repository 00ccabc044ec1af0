"""The words of `madgp_golden.wire`, as Amaranth's layouts."""

from amaranth.lib import data, stream

from madgp_golden import wire

PACKET_WORD = data.StructLayout({"word": 32, "last": 1})
PACKETS = stream.Signature(PACKET_WORD)
CONTROL = data.StructLayout(wire.CONTROL)
PLACE = data.StructLayout(wire.PLACE)
EXTENT = data.StructLayout(wire.EXTENT)
SPREAD = data.StructLayout(wire.SPREAD)
SCALE = data.StructLayout(wire.SCALE)
INSTRUCTION = data.StructLayout(
    wire.INSTRUCTION | {"sources": data.ArrayLayout(data.StructLayout(wire.SOURCE), wire.OPERANDS)}
)
