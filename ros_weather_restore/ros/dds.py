"""Select Fast DDS settings under which large frames arrive. Other middlewares ignore them."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ros_weather_restore.system.paths import shipped

SHARED_MEMORY = Path("/dev/shm")
SEGMENT_BYTES = 32 << 20  # As in config/fastdds.xml.
ENOUGH_SOCKET_BYTES = 4 << 20  # With this, every frame of 1080p arrived: see docs/deployment.md.
WANTED_SOCKET_BYTES = 16 << 20
LIFT_CAP = f"sudo sysctl -w net.core.rmem_max={WANTED_SOCKET_BYTES}"
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")

_UDP = "<type>UDPv4</type>"
_LOOPBACK = "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>"
# A camera without a profile has 512 KB of shared memory, which one frame overflows. Readers that
# advertise only a UDP address make it send through our socket buffer instead.
_UDP_READERS = """
  <data_reader profile_name="udp_only" is_default_profile="true">
    <unicastLocatorList><locator><udpv4/></locator></unicastLocatorList>
  </data_reader>
  <data_reader profile_name="ros_discovery_info"/>
"""


def socket_cap() -> int:
    """Return the largest receive buffer that the kernel grants, in bytes; 0 if it does not say."""
    try:
        return int(Path("/proc/sys/net/core/rmem_max").read_text())
    except OSError:  # Older kernels hide it inside a network namespace.
        return 0


def own_configuration() -> str:
    """Return the variable or file by which the user configures Fast DDS, or ""."""
    for variable in (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"):
        if os.environ.get(variable):
            return variable
    return next((path.name for path in Path().glob("DEFAULT_FAST*_PROFILES.xml")), "")


def profile_text(cap: int) -> str:
    """Return the shipped profile, fitted to this socket buffer cap and to ROS_LOCALHOST_ONLY."""
    udp = f"<receiveBufferSize>{min(cap, WANTED_SOCKET_BYTES)}</receiveBufferSize>"
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1":
        udp += _LOOPBACK
    text = (shipped("config") / "fastdds.xml").read_text().replace(_UDP, _UDP + udp)
    readers = _UDP_READERS if cap >= ENOUGH_SOCKET_BYTES else ""
    return text.replace("</profiles>", readers + "</profiles>")


def remove_orphans(folder: Path = SHARED_MEMORY) -> None:
    """Delete the large segments of killed nodes, or each respawn would cost 35 MB for good.

    As for `fastdds shm clean`, a segment is in use while somebody holds the lock beside it.
    """
    for lock in folder.glob(f"fast*_{'[0-9a-f]' * 16}_el"):
        segment = lock.with_name(lock.name.removesuffix("_el"))
        with suppress(OSError), lock.open() as file:
            if segment.stat().st_size >= SEGMENT_BYTES:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                segment.unlink()
                lock.unlink()


def environment(folder: Path) -> dict[str, str]:
    """Write our profile into `folder` and return the variables for it, unless the user has one."""
    if own_configuration():
        return {}
    remove_orphans()
    (path := folder / "fastdds.xml").write_text(profile_text(socket_cap()))
    if os.environ.get("ROS_DISTRO", "") >= "kilted":  # The older name draws a warning there.
        return {"FASTDDS_DEFAULT_PROFILES_FILE": str(path)}
    return dict.fromkeys(PROFILE_VARIABLES, str(path))


@contextmanager
def large_frames() -> Iterator[None]:
    """Apply our profile to this process, whose first node must be made inside."""
    with tempfile.TemporaryDirectory() as folder:
        variables = environment(Path(folder))
        os.environ.update(variables)
        try:
            yield
        finally:
            for name in variables:
                del os.environ[name]


def remedy() -> str:
    """Say what stops frames from being lost in transport on this machine."""
    cap, profile = socket_cap(), shipped("config") / "fastdds.xml"
    if own := own_configuration():
        return f"{own} replaces our DDS profile: give it the sizes in {profile}"
    if cap < WANTED_SOCKET_BYTES:
        return f"socket buffers are capped at {cap} bytes: run `{LIFT_CAP}` and restart the node"
    return "make the camera reliable, or use transport:=compressed if it is on another machine"
