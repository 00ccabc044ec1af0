"""Sets of small numbers, such as registers, as the bits of an integer."""

from madgp.numerics.compiled import shared


@shared
def lowest_clear(bits: int) -> int:
    place = 0
    while bits >> place & 1:
        place += 1
    return place
