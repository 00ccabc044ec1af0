"""The packets of a board that holds one formula. They travel in `wire`'s frames.

A request is a tag and then any number of rows, each a word for every column that the formula
reads. Its reply is the rows' results, the board's `Label` and the tag. The board keeps nothing
between requests, so a lost one can be sent again.
"""

from typing import NamedTuple, Self

import numpy as np

from madgp_golden.floats import Words

_LABEL = np.dtype("S16,S8,S24,<u4")
LABEL_WORDS = _LABEL.itemsize // 4
MAX_ROW_WORDS = 510  # in a request or its reply
TAG_STEP = 16  # with the low bits clear, a tag is no command of an accelerator


class Label(NamedTuple):
    fingerprint: str  # of what the circuit computes
    inputs: str  # as in "int16"
    primitives: str  # the set's name, cut to fit
    row_clocks: int  # the most that the circuit takes for a lone row

    def encode(self) -> Words:
        return np.array([(*(text.encode() for text in self[:-1]), self[-1])], _LABEL).view("<u4")

    @classmethod
    def decode(cls, words: Words) -> Self:
        *texts, clocks = words.view(_LABEL)[0].item()
        return cls._make([*(text.decode(errors="replace") for text in texts), clocks])


def columns_sent(lanes: list[int]) -> list[int]:
    """A row has a word even if the formula is a constant."""
    return lanes or [0]
