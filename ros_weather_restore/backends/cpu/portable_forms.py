"""The CPU's graphs and kernels as they are shipped: half compiled, for any processor and weights.

Tracing a graph or typing a kernel takes seconds, and compiling the result a fraction of one. So the
first half is done once, by `make portable`. A form is named by the code that it was made from, so
a stale one is never found, and the compiler then starts from the source.
"""

import zipfile
from pathlib import Path

from torch import nn

from ros_weather_restore.backends.cache import fingerprint

FOLDER = Path(__file__).with_name("portable")
PortableForm = dict[str, bytes]
"""The content of each of its files."""


def portable_file(module: nn.Module, exporter: object) -> Path:
    """Return where the form is that the class or function `exporter` makes of the module."""
    key = fingerprint.short_hash(fingerprint.architecture(module), fingerprint.code(exporter))
    return FOLDER / f"{type(module).__name__}-{key[:12]}.zip"


def read_form(file: Path) -> PortableForm:
    """Read a form. The archive's checksums refuse a damaged one."""
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_form(file: Path, form: PortableForm) -> None:
    """Write a form, without the time of day."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in form.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)
