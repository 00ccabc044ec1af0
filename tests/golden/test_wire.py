import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from madgp_golden import wire

AWKWARD_BYTES = st.sampled_from(
    [*wire.RESERVED, *(b ^ wire.ESCAPED for b in wire.RESERVED), 0, 255]
)
PACKETS = st.lists(st.tuples(*[AWKWARD_BYTES] * 4), min_size=1, max_size=6)


def test_a_known_frame():
    assert wire.frame(bytes.fromhex("31127d7e")).hex() == "7e31127d5d7d5e466c5d5b7e"


@given(PACKETS, st.data())
def test_a_frame_gives_its_packet_back_and_a_damaged_one_never_gives_another(packet, data):
    words = np.uint8(packet).tobytes()
    body = wire.frame(words)[1:-1]
    assert wire.FLAG not in body and wire.MORE not in body
    assert wire.unframe(body) == words

    place = data.draw(st.integers(0, len(body) - 1))
    replacement = bytes(data.draw(st.lists(AWKWARD_BYTES, max_size=2)))
    found = wire.unframe(body[:place] + replacement + body[place + 1 :])
    assert found in (None, words)


def test_a_description_survives_the_wire_but_for_a_long_name():
    sent = wire.Description(1, 1, 2, 64, 4096, 256, 31, 2048, "0123456789abcdef", "n" * 30)
    assert len(sent.encode()) == wire.DESCRIPTION_WORDS
    assert wire.Description.decode(sent.encode()) == sent._replace(primitives="n" * 24)
