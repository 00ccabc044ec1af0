"""The Ethernet frames of a host that talks to a simulated board, without preamble or checksum."""

import struct
from ipaddress import IPv4Address
from typing import NamedTuple

from madgp_boards.network import Address

IP, ARP = b"\x08\x00", b"\x08\x06"
ARP_REQUEST, ARP_REPLY = 1, 2
HOST_MAC = bytes.fromhex("026800000001")
_ARP = struct.Struct("!6sH6s4s6s4s")
_ARP_KINDS = bytes.fromhex("000108000604")  # Ethernet's addresses, and IPv4's
_IP_UDP = struct.Struct("!BBHHHBBH4s4sHHHH")
_HEADER_BYTES, _IP_BYTES, _SHORTEST = 14, 20, 60

Peer = tuple[str, int]


class Datagram(NamedTuple):
    peer: Peer
    payload: bytes


class Arp(NamedTuple):
    operation: int
    sender_mac: bytes
    target: str


def _frame(board: Address, kind: bytes, payload: bytes) -> bytes:
    return (board.mac.to_bytes(6, "big") + HOST_MAC + kind + payload).ljust(_SHORTEST, b"\0")


def udp_frame(board: Address, datagram: Datagram) -> bytes:
    (ip, port), payload = datagram
    size = _IP_UDP.size + len(payload)
    addresses = IPv4Address(ip).packed, board.ip.packed, port, board.port

    def headers(checksum: int) -> bytes:
        return _IP_UDP.pack(0x45, 0, size, 0, 0, 64, 17, checksum, *addresses, size - _IP_BYTES, 0)

    checksum = -int.from_bytes(headers(0)[:_IP_BYTES], "big") % 0xFFFF
    return _frame(board, IP, headers(checksum) + payload)


def arp_frame(board: Address, operation: int, ip: str) -> bytes:
    """From the host of that address."""
    ends = HOST_MAC, IPv4Address(ip).packed, board.mac.to_bytes(6, "big"), board.ip.packed
    return _frame(board, ARP, _ARP.pack(_ARP_KINDS, operation, *ends))


def parsed(frame: bytes) -> Datagram | Arp:
    """One that the board has sent."""
    if frame[12:_HEADER_BYTES] == ARP:
        _, operation, mac, _, _, target = _ARP.unpack_from(frame, _HEADER_BYTES)
        return Arp(operation, mac, str(IPv4Address(target)))
    *_, target, _, port, size, _ = _IP_UDP.unpack_from(frame, _HEADER_BYTES)
    payload = frame[_HEADER_BYTES + _IP_UDP.size : _HEADER_BYTES + _IP_BYTES + size]
    return Datagram((str(IPv4Address(target)), port), payload)
