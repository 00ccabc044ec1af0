"""Parts that a design has many of. Each is one Verilog module, however often it is used."""

from collections.abc import Callable
from typing import Any

from amaranth.hdl import ClockSignal, Instance, Module, ResetSignal, Value
from amaranth.lib import wiring


class Library:
    """Given to Amaranth as the platform, it collects each module's component by its name."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.parts: dict[str, wiring.Component] = {}


def part(m: Module, platform: Any, kind: str, name: str, make: Callable[[], Any]) -> Any:
    """The ports of a new submodule. All of one `kind` in a design must be alike."""
    if not isinstance(platform, Library):
        component = m.submodules[name] = make()
        return component
    module = f"{platform.prefix}_{kind}"
    if module not in platform.parts:
        platform.parts[module] = make()
    signature = platform.parts[module].signature
    ports = signature.create(path=(name,))
    connections = (
        ("i" if member.flow is wiring.In else "o", "__".join(path), Value.cast(value))
        for path, member, value in signature.flatten(ports)
    )
    m.submodules[name] = Instance(module, *connections, i_clk=ClockSignal(), i_rst=ResetSignal())
    return ports
