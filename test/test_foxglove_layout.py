"""The shipped Foxglove layout shows topics that exist."""

import json
import re

from ros_weather_restore.messages.topics import FLOAT, OUTPUTS
from ros_weather_restore.system.paths import shipped

LAYOUT = json.loads((shipped("config") / "foxglove.json").read_text())
PANELS = LAYOUT["configById"]


def placed(node):
    return [node] if isinstance(node, str) else placed(node["first"]) + placed(node["second"])


def test_every_panel_has_one_place():
    assert sorted(placed(LAYOUT["layout"])) == sorted(PANELS)


def test_panels_read_the_camera_and_the_nodes_outputs():
    topics = set(re.findall(r'"/([\w/]+)', json.dumps(PANELS)))
    assert topics - OUTPUTS.keys() == {"camera/image_raw", "diagnostics"}
    assert {"restored/image", "weather/status"} <= topics


def test_every_number_has_a_gauge_and_a_curve():
    numbers = {f"/{topic}.data" for topic, kind in OUTPUTS.items() if kind == FLOAT}
    assert {panel["path"] for name, panel in PANELS.items() if name.startswith("Gauge!")} == numbers
    assert {path["value"] for path in PANELS["Plot!weather"]["paths"]} == numbers
