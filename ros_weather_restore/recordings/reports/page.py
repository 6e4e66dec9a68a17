"""Self-contained HTML pages, in which users' text stays text."""

import base64
import json
from collections.abc import Mapping
from typing import Any

import cv2
import jinja2

from ros_weather_restore import __version__
from ros_weather_restore.imaging.pixels import Pixels

QUALITY = 88


def render(template: str, **values: Any) -> bytes:
    """Return the page that a file of `templates/` makes of `values`."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["embedded"] = lambda data: (
        "data:image/jpeg;base64," + base64.b64encode(data).decode()
    )
    return _utf8(pages.get_template(template).render(version=__version__, **values))


def json_line(values: Mapping[str, Any]) -> bytes:
    """Return one line of a JSON Lines file."""
    return _utf8(json.dumps(values, ensure_ascii=False) + "\n")


def jpeg(rgb: Pixels) -> bytes:
    """Return the picture as a JPEG file."""
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()


def _utf8(text: str) -> bytes:
    # A file's name need not be valid Unicode.
    return text.encode(errors="backslashreplace")
