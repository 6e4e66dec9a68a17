"""Renew the portable forms of the CPU's graphs and kernels. `make portable` runs this.

It is needed after a change to their code, and never for new weights.
"""

import os
import platform
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from unittest.mock import patch

from ros_weather_restore import Restorer
from ros_weather_restore.backends.cache.engines import EngineCache
from ros_weather_restore.backends.cache.request import BuildRequest
from ros_weather_restore.backends.cpu.portable_forms import FOLDER, write_form
from ros_weather_restore.errors import BackendError
from ros_weather_restore.networks.particles import TIERS

SIZE = (320, 240)


def flight_requests() -> Iterator[BuildRequest]:
    """Yield each engine that a flight on the CPU asks for, with the default methods."""
    with patch.object(EngineCache, "fetch", autospec=True, side_effect=EngineCache.fetch) as fetch:
        for tier in TIERS:
            restorer = Restorer(tier=tier, backend="cpu", build_engines=False)
            with closing(restorer), suppress(BackendError):  # No engine need be cached.
                restorer.prepare(*SIZE)
    yield from (call.args[1] for call in fetch.call_args_list)


def wanted_forms() -> dict[Path, BuildRequest]:
    """Return the files that should be shipped, each with a request that it serves."""
    return {each.compiler.portable_file(each.module): each for each in flight_requests()}


def main() -> None:
    """Make the forms that are missing, and delete those that are stale."""
    if platform.machine() == "x86_64":
        # Vectors of 256 bits, which other processors split well, whatever this one has.
        os.environ.update(NUMBA_CPU_NAME="x86-64-v3", NUMBA_CPU_FEATURES="")
    wanted = wanted_forms()
    for file, request in wanted.items():
        if not file.exists():
            write_form(file, request.compiler.export(request.module, request.inputs))
            print(f"made {file.name}")
    for file in set(FOLDER.iterdir()) - set(wanted):
        file.unlink()
        print(f"deleted {file.name}")


if __name__ == "__main__":
    main()
