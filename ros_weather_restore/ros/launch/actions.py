"""The actions that the launch files share."""

import atexit
import re
import shutil
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from launch.action import Action
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    GroupAction,
    IncludeLaunchDescription,
    SetEnvironmentVariable,
    UnsetLaunchConfiguration,
)
from launch.events import matches_action
from launch.events.process import ProcessExited, ShutdownProcess
from launch.launch_context import LaunchContext
from launch.launch_description_sources import AnyLaunchDescriptionSource
from launch.logging import get_logger
from launch_ros.actions import Node

from ros_weather_restore.errors import SettingsError
from ros_weather_restore.ros import dds
from ros_weather_restore.ros.launch.plan import ARGUMENTS, LaunchPlan, absolute
from ros_weather_restore.ros.launch.rviz_config import with_absolute_topics
from ros_weather_restore.ros.launch.spelling import complaints
from ros_weather_restore.ros.options import CANNOT_START, NODE_NAME
from ros_weather_restore.system.paths import PACKAGE

RESPAWN_DELAY_S = 0.3
PROGRAM = {"package": PACKAGE, "executable": "weather-restore", "output": "screen"}


class AwaitedNode(Node):
    """A node that is stopped when a later action raises. Launch would exit and leave it running."""

    def execute(self, context: LaunchContext) -> Any:
        actions = super().execute(context)
        if ended := self.get_asyncio_future():
            context.add_completion_future(ended)
        return actions


def declarations() -> list[Action]:
    """Declare the arguments of `restoring`."""
    return [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]


def restoring(context: LaunchContext, detector: str = "") -> list[Action]:
    """Check the arguments, and start what they ask for. `detector` is a file that shares them."""
    plan = LaunchPlan.of(context.launch_configurations)
    check_spelling(context, ARGUMENTS, [each for each in (detector, plan.camera_launch) if each])
    if plan.shares_a_process:
        actions = [_restorer(plan, plan.camera_options)]
    else:
        actions = [
            _restorer(plan, [], name=NODE_NAME, namespace=namespace, remappings=[("image", topic)])
            for namespace, topic in plan.cameras
        ]
    namespace, topic = plan.cameras[0]
    if plan.source:
        arguments = ["play", *plan.player_arguments]
        remappings = [("image", topic.removesuffix("/compressed"))]
        actions.append(
            AwaitedNode(namespace=namespace, arguments=arguments, remappings=remappings, **PROGRAM)
        )
    if plan.rviz:
        actions.append(rviz("restore.rviz", absolute(plan.ros_namespace, namespace), plan.shown))
    if plan.camera_launch:
        # A driver may have a `namespace` or a `params_file` too, and ours are not meant for it.
        hidden = [UnsetLaunchConfiguration(name) for name in ARGUMENTS]
        actions.append(GroupAction([*hidden, include(plan.camera_launch)]))
    return actions


def include(path: str, arguments: Sequence[tuple[str, str]] = ()) -> Action:
    """Include another launch file, with the DDS settings under which large frames arrive."""
    variables = [SetEnvironmentVariable(*each) for each in dds.environment(_folder()).items()]
    source = AnyLaunchDescriptionSource(path)
    return GroupAction([*variables, IncludeLaunchDescription(source, launch_arguments=arguments)])


def rviz(config_name: str, namespace: str, camera: str = "image", **options: Any) -> Action:
    """Open rviz2 with a shipped configuration, on the topics of the node in `namespace`."""
    folder = _folder()
    (config := folder / config_name).write_text(
        with_absolute_topics(config_name, namespace, camera)
    )
    return AwaitedNode(
        package="rviz2",
        executable="rviz2",
        namespace="/",
        arguments=["-d", str(config)],
        additional_env=dds.environment(folder),
        **options,
    )


def check_spelling(
    context: LaunchContext, ours: Collection[str], files: Sequence[str] = ()
) -> None:
    """Refuse an argument that neither we nor the launch `files` take.

    Inside the user's own launch file any name may be another's, so it only draws a warning there.
    """
    others = {name for path in files for name in _names_in(path, context)}
    # `ros2 launch` sends one event, whose description includes the file named, with what was typed.
    root = getattr(context.locals.event, "launch_description", None)
    first = root.entities[0] if root else None
    if isinstance(first, IncludeLaunchDescription) and _is_current_file(first, context):
        if mistakes := complaints(dict(first.launch_arguments), ours, others if files else None):
            raise SettingsError(" ".join(mistakes))
        return
    declared = {each.name for each in root.get_launch_arguments()} if root else set()
    for mistake in complaints(context.launch_configurations, ours, others | declared):
        get_logger(NODE_NAME).warning(mistake)


def _is_current_file(included: IncludeLaunchDescription, context: LaunchContext) -> bool:
    location = Path(included.launch_description_source.location)
    return location.resolve() == Path(context.locals.current_launch_file_path).resolve()


def _names_in(path: str, context: LaunchContext) -> set[str]:
    """Return a launch file's arguments, and every quoted word: it may declare more as it runs."""
    description = AnyLaunchDescriptionSource(path).get_launch_description(context)
    quoted = re.findall(r"""["'](\w+)["']""", Path(path).read_text())
    return {*quoted, *(each.name for each in description.get_launch_arguments())}


def _restorer(plan: LaunchPlan, options: list[str], **placement: object) -> Action:
    return AwaitedNode(
        arguments=["node", *options, *plan.node_options],
        ros_arguments=["--log-level", plan.log_level],
        parameters=[*plan.params_files, *plan.sim_time],
        respawn=plan.respawn,
        respawn_delay=RESPAWN_DELAY_S,
        on_exit=_give_up_if_misconfigured,
        **placement,
        **PROGRAM,
    )


def _give_up_if_misconfigured(event: ProcessExited, _: LaunchContext) -> Action | None:
    if event.returncode != CANNOT_START:
        return None
    return EmitEvent(event=ShutdownProcess(process_matcher=matches_action(event.action)))


def _folder() -> Path:
    """Return a new folder that lasts as long as the launch."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    return folder
