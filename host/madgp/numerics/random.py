"""Counter-based random numbers: a draw depends only on its key and on how many came before it.

All arithmetic stays below 2**63, so Python's integers and every device's agree.
"""

import numpy as np

from madgp.numerics.compiled import Record, record, shared

STREAM = record(key=np.int64, salt=np.int64, counter=np.int64)
_WORD = 0xFFFF_FFFF


@shared
def mix(x: int) -> int:
    """Scramble the low 32 bits of x, or of each element of an int64 array."""
    x = x & _WORD
    x = ((x ^ (x >> 16)) * 0x21F0_AAAD) & _WORD
    x = ((x ^ (x >> 15)) * 0x735A_2D97) & _WORD
    return x ^ (x >> 15)


@shared
def open_stream(stream: Record, seed: int, generation: int, individual: int) -> None:
    stream.key = mix(mix(mix(seed + 1) + generation) + individual)
    stream.salt = mix(mix(mix((seed >> 32) + 0x9E37_79B9) + individual) + generation)
    stream.counter = 0


@shared
def _draw(stream: Record) -> int:
    stream.counter += 1
    return mix(mix(stream.counter + stream.key) ^ stream.salt)


@shared
def uniform(stream: Record) -> float:
    """In [0, 1)."""
    return _draw(stream) * 2.0**-32


@shared
def below(stream: Record, count: int) -> int:
    return (_draw(stream) * count) >> 32


@shared
def coin(stream: Record) -> bool:
    return _draw(stream) & 1 == 1


@shared
def chance(stream: Record, probability: float) -> bool:
    return uniform(stream) < probability
