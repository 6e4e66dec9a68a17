"""The kernel's receive buffers, through which DDS takes in a camera's frames."""

import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

ENOUGH_BYTES = 4 << 20  # With this, raw frames arrive: see docs/deployment.md.
WANTED_BYTES = 16 << 20
LIFT_CAP = f"sudo sysctl -w net.core.rmem_max={WANTED_BYTES}"

# From <asm-generic/socket.h> and <linux/sock_diag.h>; Python has no names for them.
SO_RCVBUFFORCE, SO_MEMINFO = 33, 55
MEMINFO = struct.Struct("9I")
MEMINFO_DROPS = 8


def cap() -> int:
    """Return the bytes that an ordinary request gets, up to those wanted: net.core.rmem_max."""
    # A container may hide that setting, so ask for a buffer and see.
    with socket.socket(type=socket.SOCK_DGRAM) as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, WANTED_BYTES)
        return trial.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2  # Linux doubles it.


def may_exceed_cap() -> bool:
    """Return whether this process has CAP_NET_ADMIN, as root and a privileged container do."""
    with socket.socket(type=socket.SOCK_DGRAM) as trial:
        try:
            trial.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, WANTED_BYTES)
        except PermissionError:
            return False
    return True


def buffer_bytes() -> int:
    """Return the size of buffer that our DDS sockets get."""
    return WANTED_BYTES if may_exceed_cap() else cap()


def enlarge() -> None:
    """Lift this process's UDP sockets over the cap, if it may. Neither DDS does that itself."""
    if may_exceed_cap():
        for each in _own_udp_sockets():
            each.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, WANTED_BYTES)


def dropped_datagrams() -> int:
    """Return how many datagrams for this process the kernel has dropped for lack of room."""
    return sum(
        MEMINFO.unpack(each.getsockopt(socket.SOL_SOCKET, SO_MEMINFO, MEMINFO.size))[MEMINFO_DROPS]
        for each in _own_udp_sockets()
    )


def _own_udp_sockets() -> Iterator[socket.socket]:
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):  # It was closed meanwhile.
            if not link.is_socket():
                continue
            with socket.fromfd(int(link.name), socket.AF_INET, socket.SOCK_DGRAM) as copy:
                if copy.getsockopt(socket.SOL_SOCKET, socket.SO_PROTOCOL) == socket.IPPROTO_UDP:
                    yield copy
