"""What the launch arguments start, and that the shipped configurations fit the node."""

import pytest
import yaml

from ros_weather_restore.errors import SettingsError
from ros_weather_restore.ros.launch.plan import ARGUMENTS, LaunchPlan
from ros_weather_restore.ros.launch.rviz_config import with_absolute_topics
from ros_weather_restore.ros.launch.spelling import complaints
from ros_weather_restore.ros.options import OPTIONS
from ros_weather_restore.system.paths import shipped


def test_only_given_arguments_override_the_parameter_file():
    plan = LaunchPlan.of({"weather": "off", "strength": "1", "use_sim_time": "True"})
    assert plan.parameters == {"weather": "off", "strength": 1.0, "use_sim_time": True}


@pytest.mark.parametrize(
    ("namespace", "image", "cameras"),
    [
        ("uav", "/cam/image_raw", [("uav", "/cam/image_raw")]),
        ("", "/front/raw, /down/raw", [("front", "/front/raw"), ("down", "/down/raw")]),
        ("uav", "a/raw,b/raw", [("uav/a", "/uav/a/raw"), ("uav/b", "/uav/b/raw")]),
        ("", "/cam/left,/cam/right", [("cam/left", "/cam/left"), ("cam/right", "/cam/right")]),
    ],
)
def test_each_camera_gets_a_namespace_of_its_own(namespace, image, cameras):
    assert LaunchPlan.of({"namespace": namespace, "image": image}).cameras == cameras


def test_several_cameras_share_a_process_unless_asked_not_to():
    given = {"image": "/front/raw,/down/raw", "ros_namespace": "/uav"}
    plan = LaunchPlan.of(given)
    assert plan.shares_a_process
    assert plan.camera_options == ["--camera=/uav/front=/front/raw", "--camera=/uav/down=/down/raw"]
    assert not LaunchPlan.of({**given, "separate_processes": "true"}).shares_a_process


@pytest.mark.parametrize(
    "name", ["params_file", "camera_launch", "source", "tier", "rviz", "max_rate_hz"]
)
def test_a_bad_argument_is_named(name):
    with pytest.raises(SettingsError, match=f"^{name}: "):
        LaunchPlan.of({name: "nonsense"})


def test_the_shipped_parameter_file_holds_the_defaults():
    (node,) = yaml.safe_load((shipped("config") / "params.yaml").read_text()).values()
    values = node["ros__parameters"]
    assert values == {name: OPTIONS[name].default for name in values}


def test_the_ground_station_asks_for_the_compressed_preview_alone_by_its_full_name():
    config = yaml.safe_load(
        with_absolute_topics("ground_station.rviz", "/fleet/aircraft_seventeen")
    )
    (display,) = config["Visualization Manager"]["Displays"]
    assert display["Topic"]["Value"] == "/fleet/aircraft_seventeen/weather/preview/compressed"
    assert display["Topic"]["Reliability Policy"] == "Best Effort"


def test_rviz_shows_the_camera_and_the_outputs_by_their_full_names():
    config = yaml.safe_load(with_absolute_topics("restore.rviz", "/uav", "/cam/raw/compressed"))
    topics = [each["Topic"]["Value"] for each in config["Visualization Manager"]["Displays"]]
    assert topics[:2] == ["/cam/raw/compressed", "/uav/restored/image"]


@pytest.mark.parametrize(
    ("name", "others", "complaint"),
    [
        ("wether", None, "Did you mean weather?"),
        ("wether", {"model"}, "Did you mean weather?"),
        ("device", None, "Known: image"),
        ("device", set(), None),
        ("model", {"model"}, None),
        ("launch-prefix", None, None),
    ],
)
def test_a_mistyped_argument_is_told_from_another_files(name, others, complaint):
    found = complaints([name, "image"], ARGUMENTS, others)
    assert [complaint in each for each in found] == ([True] if complaint else [])


@pytest.mark.parametrize(
    ("section", "namespace", "accepted"),
    [
        ("weather_restore", "", True),
        ("/**", "uav", True),
        ("/**/weather_restore", "a/b", True),
        ("/uav/weather_restore", "uav", True),
        ("weather_restore", "uav", False),
        ("ros_weather_restore", "", False),
        ("restorer", "", False),
    ],
)
def test_a_parameter_file_that_misses_the_node_is_refused(tmp_path, section, namespace, accepted):
    file = tmp_path / "params.yaml"
    sections = {section: {"tier": "quality"}, "planner": {"radius": 1}}
    file.write_text(yaml.dump({key: {"ros__parameters": v} for key, v in sections.items()}))
    given = {"params_file": str(file), "namespace": namespace}
    if accepted:
        assert LaunchPlan.of(given).params_files == [str(file)]
    else:
        with pytest.raises(SettingsError, match=r"Name the section /\*\*/weather_restore"):
            LaunchPlan.of(given)
