"""The `sim` and `fpga` back ends: one driver for the accelerator, over any link."""

from madgp.backends.accelerator.backend import AcceleratorBackend
from madgp.backends.accelerator.driver import Link
from madgp.backends.accelerator.udp import UdpLink
from madgp.errors import needing_extra
from madgp.formulas.primitives import Primitives, require_recipes
from madgp_golden.recipe import PrimitiveSet

__all__ = ["AcceleratorBackend", "Link", "open_accelerator", "open_link"]


def open_link(name: str, primitives: PrimitiveSet) -> Link:
    """`name` is `sim`, `sim:CORES` or `fpga:PORT_OR_URL`."""
    kind, colon, detail = name.partition(":")
    if kind == "sim":
        with needing_extra("hdl"):
            from madgp.backends.accelerator.sim import open_sim
        return open_sim(detail if colon else "1", primitives)
    if detail.lower().startswith("udp:"):
        return UdpLink(detail)
    with needing_extra("fpga"):
        from madgp.backends.accelerator.fpga import open_port
    return open_port(detail)


def open_accelerator(name: str, primitives: Primitives) -> AcceleratorBackend:
    recipes = require_recipes(primitives, name)
    return AcceleratorBackend(open_link(name, recipes), recipes)
