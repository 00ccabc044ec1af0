"""A board's Ethernet PHY, and its address on the network."""

from collections.abc import Mapping
from ipaddress import IPv4Address
from typing import Literal, NamedTuple, Self


class Phy(NamedTuple):
    """The platform's resource `eth_rgmii`, on an ECP5, or `eth_mii`.

    RGMII needs each clock about 2 ns after its data. The delays are what the FPGA must add to that
    of the PHY and the tracks.
    """

    interface: Literal["rgmii", "mii"]
    tx_delay_ns: float = 2.0  # of the clock
    rx_delay_ns: float = 0.0  # of the data
    straps: Mapping[str, Mapping[str, str]] = {}  # attributes of pins that the PHY reads at reset

    @property
    def clock_mhz(self) -> int:
        return 125 if self.interface == "rgmii" else 25

    @property
    def bytes_per_second(self) -> float:
        return 125e6 if self.interface == "rgmii" else 12.5e6


class Address(NamedTuple):
    ip: IPv4Address = IPv4Address("192.168.1.50")
    port: int = 7654

    def __str__(self) -> str:
        return f"{self.ip}:{self.port}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """From IP or IP:PORT. Anything else is a ValueError."""
        host, colon, port = text.partition(":")
        address = cls(IPv4Address(host), int(port)) if colon else cls(IPv4Address(host))
        ip = address.ip
        if ip.is_multicast or ip.is_unspecified or ip.is_loopback or ip.is_reserved:
            raise ValueError(f"{ip} is not the address of one device on a network")
        if not 0 < address.port < 2**16:
            raise ValueError("a port is from 1 to 65535")
        return address

    @property
    def mac(self) -> int:
        """A locally administered one, which differs wherever the IP address does."""
        return 0x026D << 32 | int(self.ip)
