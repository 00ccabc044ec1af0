"""A board's pins, read from its Amaranth platform."""

from typing import Any, NamedTuple

from amaranth.build import Pins as SingleEnded

from madgp_boards.board import BoardError


class Pin(NamedTuple):
    site: str
    attributes: dict[str, str]
    inverted: bool


class Pins(NamedTuple):
    oscillator_mhz: float
    ports: dict[str, Pin]  # by the top module's names: oscillator, rx, tx, and led if one is free
    driven_high: dict[str, Pin]
    pulled_up: dict[str, Pin]

    @property
    def used(self) -> dict[str, Pin]:
        return self.ports | self.driven_high | self.pulled_up


def pins_of(platform: Any) -> Pins:
    clock, uart, led, esp32 = (
        platform.resources.get((n, 0)) for n in (platform.default_clk, "uart", "led", "esp32")
    )
    if clock is None or clock.clock is None or uart is None:
        raise BoardError(
            f"{type(platform).__name__} needs a default_clk with a Clock, and a UARTResource"
        )
    headers = dict(pin for connector in platform.connectors.values() for pin in connector)

    def pin(signal: Any, resource: Any) -> Pin:
        (pins,) = signal.ios
        if not isinstance(pins, SingleEnded):
            raise BoardError(f"{signal.name} is a differential pair: name a single-ended pin")
        attributes = {**resource.attrs, **signal.attrs}
        return Pin(pins.map_names(headers, resource)[0], attributes, pins.invert)

    ports = {"oscillator": pin(clock, clock)}
    ports |= {line.name: pin(line, uart) for line in uart.ios if line.name in ("rx", "tx")}
    if led is not None and pin(led, led).site not in {port.site for port in ports.values()}:
        ports["led"] = pin(led, led)
    wifi = {line.name: line for line in esp32.ios} if esp32 else {}

    def wifi_pin(name: str) -> dict[str, Pin]:
        return {f"wifi_{name}": pin(wifi[name], esp32)} if name in wifi else {}

    # With GPIO0 low, a ULX3S's ESP32 can reset the board. Revision 3.1 has GPIO0 on the pin of
    # the older boards' enable, which a jumper may ground, so that one is only pulled.
    return Pins(clock.clock.frequency / 1e6, ports, wifi_pin("gpio0"), wifi_pin("en"))
