"""Settings of Fast DDS and Cyclone DDS under which large frames arrive."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ros_weather_restore.ros import sockets
from ros_weather_restore.system.paths import shipped

SHARED_MEMORY = Path("/dev/shm")
SEGMENT_BYTES = 32 << 20  # As in config/fastdds.xml.
FAST_DDS, CYCLONE_DDS = "fastrtps", "cyclonedds"
"""Parts of the names of their RMW implementations."""
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")

# Cyclone DDS asks for 1 MiB, whatever the kernel's cap. With `max`, it takes what it can get.
_CYCLONE_BUFFER = f'<Internal><SocketReceiveBufferSize max="{sockets.WANTED_BYTES}B"/></Internal>,'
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


def own_configuration() -> str:
    """Return the variable or file by which the user configures Fast DDS, or ""."""
    for variable in (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"):
        if os.environ.get(variable):
            return variable
    return next((path.name for path in Path().glob("DEFAULT_FAST*_PROFILES.xml")), "")


def profile_text() -> str:
    """Return our Fast DDS profile, fitted to the socket buffers and to ROS_LOCALHOST_ONLY."""
    udp = f"<receiveBufferSize>{sockets.cap()}</receiveBufferSize>"
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1":
        udp += _LOOPBACK
    text = (shipped("config") / "fastdds.xml").read_text().replace(_UDP, _UDP + udp)
    readers = _UDP_READERS if sockets.buffer_bytes() >= sockets.ENOUGH_BYTES else ""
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


def cyclone_environment() -> dict[str, str]:
    """Return the variable for Cyclone DDS. It reads a list in order, so the user's part wins."""
    own = os.environ.get("CYCLONEDDS_URI", "").removeprefix(_CYCLONE_BUFFER)
    return {"CYCLONEDDS_URI": _CYCLONE_BUFFER + own}


def environment(folder: Path) -> dict[str, str]:
    """Return the variables for both. Fast DDS's profile goes in `folder`, unless there is one."""
    variables = cyclone_environment()
    if own_configuration():
        return variables
    remove_orphans()
    (path := folder / "fastdds.xml").write_text(profile_text())
    if os.environ.get("ROS_DISTRO", "") >= "kilted":  # The older name draws a warning there.
        return variables | {"FASTDDS_DEFAULT_PROFILES_FILE": str(path)}
    return variables | dict.fromkeys(PROFILE_VARIABLES, str(path))


@contextmanager
def large_frames(*, fast_dds: bool = True) -> Iterator[None]:
    """Apply our settings to this process, whose first node must be made inside."""
    with tempfile.TemporaryDirectory() as folder:
        variables = environment(Path(folder)) if fast_dds else cyclone_environment()
        before = {name: os.environ[name] for name in variables if name in os.environ}
        os.environ.update(variables)
        try:
            yield
        finally:
            for name in variables:
                del os.environ[name]
            os.environ.update(before)
    sockets.enlarge()
