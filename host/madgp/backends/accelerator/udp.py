"""A link of the `fpga` back end: checked packets in UDP datagrams."""

import select
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from madgp.errors import DeviceError, MadgpError
from madgp_golden import wire

_BUFFER_BYTES = 2**20
_LONGEST = 4 * (wire.PACKET_WORDS + 1)


class UdpLink:
    """To udp://HOST:PORT."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port
        except ValueError:
            host = port = None
        if not host or not port or parts.path.strip("/"):
            raise MadgpError(f"{url} needs a host and a port, as in udp://192.168.1.50:7654")
        self.name = url
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.connect((host, port))
        except (OSError, UnicodeError) as error:
            self._socket.close()
            raise DeviceError(f"cannot open {url} ({error}): check the address") from error
        self._socket.setblocking(False)
        with suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        # Half of the buffer goes on the system's own records.
        self.room = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2

    def send(self, packet: bytes) -> None:
        try:
            self._socket.send(wire.with_check(packet))
        except BlockingIOError:
            pass  # as if lost on the way
        except OSError as error:
            raise self._lost(error) from error

    def receive(self, seconds: float) -> bytes | None:
        """A damaged datagram is an empty packet."""
        for is_last_try in (False, True):
            try:
                return wire.checked(self._socket.recv(2 * _LONGEST)) or b""
            except BlockingIOError:
                if is_last_try or not select.select([self._socket], [], [], seconds)[0]:
                    break
            except OSError as error:
                raise self._lost(error) from error
        return None

    def close(self) -> None:
        self._socket.close()

    def _lost(self, error: OSError) -> DeviceError:
        return DeviceError(
            f"cannot reach {self.name} ({error}): check the address, the cable, and that the "
            "board or `madgp emulate` is running"
        )
