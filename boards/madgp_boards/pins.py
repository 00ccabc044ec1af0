"""A board's pins, read from its Amaranth platform."""

from typing import Any, NamedTuple

from amaranth.build import Pins as SingleEnded

from madgp_boards.board import BoardError
from madgp_boards.network import Phy

_PHY_SIGNALS = {
    "rgmii": ("rst", "tx_clk", "tx_ctrl", "tx_data", "rx_clk", "rx_ctrl", "rx_data"),
    "mii": ("rst", "tx_clk", "tx_en", "tx_data", "rx_clk", "rx_dv", "rx_data"),
}


class Pin(NamedTuple):
    site: str
    attributes: dict[str, str]
    inverted: bool
    is_input: bool


class Pins(NamedTuple):
    oscillator_mhz: float
    ports: dict[
        str, Pin
    ]  # by the top module's names: oscillator, the link's, and led if it is free
    driven_high: dict[str, Pin]
    pulled_up: dict[str, Pin]

    @property
    def used(self) -> dict[str, Pin]:
        return self.ports | self.driven_high | self.pulled_up

    @property
    def buses(self) -> dict[str, list[Pin]]:
        """Those that are used, with the likes of data[0] and data[1] under one name."""
        buses: dict[str, list[Pin]] = {}
        for name, pin in self.used.items():
            buses.setdefault(name.partition("[")[0], []).append(pin)
        return buses


def pins_of(platform: Any, phy: Phy | None = None) -> Pins:
    """Those for a link through the `phy`, or without one through the UART."""
    link_name = f"eth_{phy.interface}" if phy else "uart"
    clock, link, led, esp32, reference = (
        platform.resources.get((name, 0))
        for name in (platform.default_clk, link_name, "led", "esp32", "eth_clk25")
    )
    if clock is None or clock.clock is None or link is None:
        needed = f"an {link_name} resource" if phy else "a UARTResource"
        raise BoardError(
            f"{type(platform).__name__} needs a default_clk with a Clock, and {needed}"
        )
    headers = dict(pin for connector in platform.connectors.values() for pin in connector)

    def named(
        name: str, signal: Any, resource: Any, is_input: bool | None = None
    ) -> dict[str, Pin]:
        (pins,) = signal.ios
        if not isinstance(pins, SingleEnded):
            raise BoardError(f"{signal.name} is a differential pair: name a single-ended pin")
        sites = pins.map_names(headers, resource)
        attributes = {**resource.attrs, **signal.attrs, **(phy.straps.get(name, {}) if phy else {})}
        facts = attributes, pins.invert, pins.dir == "i" if is_input is None else is_input
        names = [f"{name}[{bit}]" for bit in range(len(sites))] if len(sites) > 1 else [name]
        return {name: Pin(site, *facts) for name, site in zip(names, sites, strict=True)}

    ports = named("oscillator", clock, clock, True)
    lines = {line.name: line for line in link.ios if hasattr(line, "name")}
    for name in _PHY_SIGNALS[phy.interface] if phy else ("rx", "tx"):
        if name not in lines:
            raise BoardError(f"the {link_name} resource of {type(platform).__name__} needs {name}")
        ports |= named(f"eth_{name}" if phy else name, lines[name], link)
    if phy and reference is not None:
        if clock.clock.frequency % 50e6:
            raise BoardError("eth_clk25 needs an oscillator that is a multiple of 50 MHz")
        ports |= named("eth_clk25", reference, reference, False)
    lamp = named("led", led, led, False) if led is not None else {}
    if {pin.site for pin in lamp.values()}.isdisjoint(port.site for port in ports.values()):
        ports |= lamp
    wifi = {line.name: line for line in esp32.ios} if esp32 else {}

    def wifi_pin(name: str, is_input: bool) -> dict[str, Pin]:
        return named(f"wifi_{name}", wifi[name], esp32, is_input) if name in wifi else {}

    # With GPIO0 low, a ULX3S's ESP32 can reset the board. Revision 3.1 has GPIO0 on the pin of
    # the older boards' enable, which a jumper may ground, so that one is only pulled.
    return Pins(clock.clock.frequency / 1e6, ports, wifi_pin("gpio0", False), wifi_pin("en", True))
