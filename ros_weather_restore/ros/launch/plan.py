"""What the launch file's arguments mean. Imports no ROS, so that it is checked without one."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ros_weather_restore.errors import SettingsError
from ros_weather_restore.ros.launch.params_file import check_sections
from ros_weather_restore.ros.options import NODE_NAME, OPTIONS
from ros_weather_restore.settings import Option, Value

ARGUMENTS = {
    "image": ("image", "the camera's topic; several, separated by commas, get a node each"),
    "namespace": ("", "of the node and its outputs"),
    "params_file": ("", "a parameter file; arguments that are given here override it"),
    "use_sim_time": ("", "take the time from /clock"),
    "log_level": ("info", "debug, info, warn or error"),
    "respawn": ("true", "start the node again if it dies"),
    "separate_processes": ("false", "give each camera a process, so that a crash stops only one"),
    "camera_launch": ("", "the camera's launch file, to start with our DDS settings"),
    "source": ("", "a picture, folder, video or bag to play as the camera"),
    "source_topic": ("", "the camera to play from a bag that has several"),
    "rviz": ("false", "open rviz2 on the camera and the outputs"),
    # Empty means not given, so that a default here never overrides the parameter file.
    **{name: ("", f"{each.help} [{each.default}]") for name, each in OPTIONS.items()},
}
"""The default and the description of each argument."""


@dataclass(frozen=True)
class LaunchPlan:
    """What to start. `cameras` holds each node's namespace and image topic."""

    cameras: list[tuple[str, str]]
    parameters: dict[str, Value]
    params_files: list[str]
    log_level: str
    respawn: bool
    separate_processes: bool
    ros_namespace: str
    """What an including launch file has pushed."""
    rviz: bool
    camera_launch: str
    source: str
    source_topic: str

    @classmethod
    def of(cls, given: Mapping[str, str]) -> "LaunchPlan":
        """Check the arguments' text, or raise SettingsError."""
        text = {name: given.get(name, default) for name, (default, _) in ARGUMENTS.items()}
        options = {**OPTIONS, "use_sim_time": _switch("use_sim_time")}
        cameras = _cameras(text["namespace"], text["image"])
        pushed = given.get("ros_namespace", "")
        if path := _existing("params_file", text):
            check_sections(path, [absolute(pushed, space, NODE_NAME) for space, _ in cameras])
        return cls(
            cameras=cameras,
            parameters={name: o.parse(text[name]) for name, o in options.items() if text[name]},
            params_files=[path] if path else [],
            log_level=text["log_level"],
            respawn=bool(_switch("respawn").parse(text["respawn"])),
            separate_processes=bool(
                _switch("separate_processes").parse(text["separate_processes"])
            ),
            ros_namespace=pushed,
            rviz=bool(_switch("rviz").parse(text["rviz"])),
            camera_launch=_existing("camera_launch", text),
            source=_existing("source", text),
            source_topic=text["source_topic"],
        )

    @property
    def shares_a_process(self) -> bool:
        """Whether several cameras run in one process."""
        return len(self.cameras) > 1 and not self.separate_processes

    @property
    def camera_options(self) -> list[str]:
        """The options of `weather-restore node` that put every camera in one process."""
        return [
            f"--camera={absolute(self.ros_namespace, namespace)}={topic}"
            for namespace, topic in self.cameras
        ]

    @property
    def node_options(self) -> list[str]:
        """The options of `weather-restore node`, which beat the parameter file."""
        return [f"--{name}={value}" for name, value in self.parameters.items() if name in OPTIONS]

    @property
    def sim_time(self) -> list[dict[str, Value]]:
        """The one parameter that is not ours, if it was given."""
        return [{name: value} for name, value in self.parameters.items() if name not in OPTIONS]

    @property
    def shown(self) -> str:
        """The topic on which the first camera's frames travel."""
        topic = self.cameras[0][1]
        if self.parameters.get("transport") == "compressed":
            return topic.removesuffix("/compressed") + "/compressed"
        return topic

    @property
    def player_arguments(self) -> list[str]:
        """The command line of `weather-restore play`."""
        transport = "compressed" if self.shown.endswith("/compressed") else "raw"
        topic = ["--topic", self.source_topic] if self.source_topic else []
        return [self.source, "--transport", transport, *topic]


def absolute(*names: str) -> str:
    """Join ROS names, each inside the one before it unless it starts with a slash."""
    return str(PurePosixPath("/", *names))


def _switch(name: str) -> Option:
    return Option(name, False, ARGUMENTS[name][1])


def _existing(name: str, text: Mapping[str, str]) -> str:
    path = Path(text[name]).expanduser()
    if text[name] and not path.exists():
        raise SettingsError(f"{name}: {path} does not exist.")
    return str(path.absolute()) if text[name] else ""


def _cameras(namespace: str, images: str) -> list[tuple[str, str]]:
    """Put each of several nodes under its camera's name: /front/image_raw gives front/."""
    topics = list(dict.fromkeys(filter(None, map(str.strip, images.split(","))))) or ["image"]
    if len(topics) == 1:
        return [(namespace, topics[0])]
    names = [topic.strip("/").removesuffix("/compressed") for topic in topics]
    short = [name.rpartition("/")[0] for name in names]
    if all(short) and len(set(short)) == len(short):
        names = short
    return [
        (
            f"{namespace.rstrip('/')}/{name}" if namespace else name,
            absolute(namespace, topic),
        )
        for name, topic in zip(names, topics, strict=True)
    ]
