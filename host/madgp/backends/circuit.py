"""Drives a board that holds one formula, over any link that may lose a packet."""

import secrets

import numpy as np

from madgp.backends.accelerator.driver import ATTEMPTS, MOST_PATIENCE, SLOWEST_CLOCK_HZ, Link
from madgp.errors import DeviceError, MadgpError
from madgp_golden.floats import Words
from madgp_golden.row_wire import LABEL_WORDS, MAX_ROW_WORDS, TAG_STEP, Label


class CircuitDriver:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._tag = TAG_STEP * secrets.randbelow(2**32)  # only to tell replies apart
        self.label, _ = self._request(np.empty(0, np.uint32), 0)

    def results(self, rows: Words, outputs: int) -> Words:
        """Rows × outputs."""
        row_clocks = self.label.row_clocks
        step = min(MAX_ROW_WORDS // rows.shape[1], MAX_ROW_WORDS // outputs)
        if not step:
            raise MadgpError("one row is more than the link's packets hold: --pick a smaller model")
        found = np.empty((len(rows), outputs), np.uint32)
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            label, words = self._request(part.ravel(), len(part) * row_clocks)
            if label != self.label or len(words) != len(part) * outputs:
                raise DeviceError(f"{self._link.name} has changed its design: load it again")
            found[start : start + step] = words.reshape(-1, outputs)
        return found

    def _request(self, words: Words, clocks: int) -> tuple[Label, Words]:
        self._tag = (self._tag + TAG_STEP) % 2**32
        packet = np.concatenate([np.array([self._tag], np.uint32), words])
        for _ in range(ATTEMPTS):
            self._link.send(packet.astype("<u4").tobytes())
            for _ in range(ATTEMPTS):  # past the late replies to earlier requests
                if (found := self._link.receive(MOST_PATIENCE + clocks / SLOWEST_CLOCK_HZ)) is None:
                    break
                reply = np.frombuffer(found, "<u4")
                if len(reply) > LABEL_WORDS and reply[-1] == self._tag:
                    return Label.decode(reply[-1 - LABEL_WORDS : -1]), reply[: -1 - LABEL_WORDS]
        raise DeviceError(
            f"{self._link.name} gave no intact reply as a formula in {ATTEMPTS} attempts: check "
            "the port and the cable, and that the bitstream is from `madgp build --model`"
        )
