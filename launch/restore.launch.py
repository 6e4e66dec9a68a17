"""Start one restoring node for each camera, and optionally a player and rviz2."""

import atexit
import shutil
import tempfile
from pathlib import Path

from launch.actions import DeclareLaunchArgument, EmitEvent, OpaqueFunction
from launch.events import matches_action
from launch.events.process import ProcessExited, ShutdownProcess
from launch_ros.actions import Node

from launch import Action, LaunchContext, LaunchDescription
from ros_weather_restore.ros import dds
from ros_weather_restore.ros.launch.plan import ARGUMENTS, LaunchPlan
from ros_weather_restore.ros.options import CANNOT_START, NODE_NAME
from ros_weather_restore.system.paths import PACKAGE, shipped

RESPAWN_DELAY_S = 0.3
PROGRAM = {"package": PACKAGE, "executable": "weather-restore", "output": "screen"}


def generate_launch_description() -> LaunchDescription:
    """Declare the arguments; what to start depends on their values."""
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_start)])


def _start(context: LaunchContext) -> list[Action]:
    plan = LaunchPlan.of(context.launch_configurations)
    if plan.shares_a_process:
        actions = [_restorer(plan, plan.camera_options)]
    else:
        actions = [
            _restorer(plan, [], name=NODE_NAME, namespace=namespace, remappings=[("image", topic)])
            for namespace, topic in plan.cameras
        ]
    namespace, topic = plan.cameras[0]
    if plan.source:
        actions.append(
            Node(
                namespace=namespace,
                arguments=["play", *plan.player_arguments],
                remappings=[("image", topic.removesuffix("/compressed"))],
                **PROGRAM,
            )
        )
    if plan.rviz:
        actions.append(_rviz(namespace, plan.shown))
    return actions


def _restorer(plan: LaunchPlan, options: list[str], **placement: object) -> Action:
    return Node(
        arguments=["node", *options, *plan.node_options],
        ros_arguments=["--log-level", plan.log_level],
        parameters=[*plan.params_files, *plan.sim_time],
        respawn=plan.respawn,
        respawn_delay=RESPAWN_DELAY_S,
        on_exit=_give_up_if_misconfigured,
        **placement,
        **PROGRAM,
    )


def _rviz(namespace: str, topic: str) -> Action:
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    # rviz2 chooses the transport from the name in its configuration, not from a remapping.
    text = (shipped("config") / "restore.rviz").read_text()
    (config := folder / "restore.rviz").write_text(
        text.replace("Value: image\n", f"Value: {topic}\n")
    )
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=namespace,
        arguments=["-d", str(config)],
        additional_env=dds.environment(folder),
    )


def _give_up_if_misconfigured(event: ProcessExited, _: LaunchContext) -> Action | None:
    if event.returncode != CANNOT_START:
        return None
    return EmitEvent(event=ShutdownProcess(process_matcher=matches_action(event.action)))
