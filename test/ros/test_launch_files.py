"""The launch files under the real `ros2 launch`, with short files in place of other packages."""

import os
import subprocess
import sys

import psutil
import pytest
from ros_kit import HAZY

from ros_weather_restore.messages.encodings import DecodedImage
from ros_weather_restore.ros.tools.camera import CameraPublisher
from ros_weather_restore.ros.tools.listener import wait_for
from ros_weather_restore.system.paths import PACKAGE, shipped

pytest.importorskip("ros2launch.api", reason="needs a ROS 2 installation")

LAUNCH = """
import sys
from ros2launch.api import launch_a_launch_file
sys.exit(launch_a_launch_file(launch_file_path=sys.argv[1], launch_file_arguments=sys.argv[2:]))
"""
NODE = f'#!/bin/sh\nexec {sys.executable} -m {PACKAGE} "$@"\n'
FAILS = """<launch><node pkg="not_installed" exec="detector"/></launch>"""
DRIVER = """<launch>
  <arg name="params_file" default="its_own"/> <arg name="fps" default="30"/>
  <executable output="screen" cmd="echo camera $(var params_file) $(var fps)"/>
  <executable output="screen" cmd="printenv FASTDDS_DEFAULT_PROFILES_FILE"/>
</launch>"""
DETECTOR = """
from launch import LaunchDescription
from launch.actions import LogInfo, OpaqueFunction

def report(context):
    given = context.launch_configurations
    if given.get("model") == "broken":
        raise RuntimeError("no such model")
    return [LogInfo(msg="detector {input_image_width}x{input_image_height}".format(**given))]

def generate_launch_description():
    return LaunchDescription([OpaqueFunction(function=report)])
"""


class Launch:
    def __init__(self, rig, prefix):
        self.rig, self.prefix, self.process = rig, prefix, None
        self.install(PACKAGE, f"lib/{PACKAGE}/weather-restore", NODE)
        self.install("yolo_bringup", "share/yolo_bringup/launch/yolo.launch.py", DETECTOR)
        rtdetr = "isaac_ros_rtdetr"
        self.install(rtdetr, f"share/{rtdetr}/launch/{rtdetr}.launch.py", DETECTOR)

    def install(self, package, path, text):
        for name in (f"share/ament_index/resource_index/packages/{package}", path):
            (file := self.prefix / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            file.chmod(0o755)
        return file

    def start(self, file, *arguments):
        prefixes = [str(self.prefix), *filter(None, [os.environ.get("AMENT_PREFIX_PATH")])]
        env = {"AMENT_PREFIX_PATH": ":".join(prefixes), "ROS_LOG_DIR": str(self.prefix)}
        command = [sys.executable, "-uc", LAUNCH, str(shipped("launch") / file), *arguments]
        with (self.prefix / "output").open("w") as output:
            self.process = subprocess.Popen(
                command,
                env=self.rig.environment | env,
                stdout=output,
                stderr=output,
            )
        return self.process

    @property
    def output(self):
        return (self.prefix / "output").read_text()

    def says(self, text):
        return wait_for(lambda: text in self.output, repr(text))

    def survivors(self):
        """Return the processes that this launch started, and that still run."""
        found = psutil.process_iter(["environ"])
        return [
            each
            for each in found
            if (each.info["environ"] or {}).get("ROS_LOG_DIR") == str(self.prefix)
        ]


@pytest.fixture
def ros2(rig, tmp_path):
    launch = Launch(rig, tmp_path)
    yield launch
    launch.process.kill()  # First, or it would respawn the node.
    launch.process.wait()
    for process in launch.survivors():
        process.terminate()


@pytest.mark.parametrize(
    ("file", "argument", "hint"),
    [
        ("restore.launch.py", "wether:=off", "Did you mean weather?"),
        ("restore.launch.py", "colour:=red", "Known: image"),
        ("yolo_ros.launch.py", "wether:=off", "Did you mean weather?"),
        ("ground_station.launch.py", "namspace:=uav", "Did you mean namespace?"),
    ],
)
def test_a_mistyped_argument_is_refused_before_anything_starts(ros2, file, argument, hint):
    assert ros2.start(file, argument).wait(60) == 1
    assert hint in ros2.output
    assert "process started" not in ros2.output


def test_a_detector_that_fails_leaves_nothing_running(ros2):
    assert ros2.start("yolo_ros.launch.py", "model:=broken").wait(60) == 1
    assert "no such model" in ros2.output
    assert not ros2.survivors()


def test_in_a_users_own_file_a_typo_warns_and_a_failure_stops_the_node(ros2, tmp_path):
    ours = f'<include file="{shipped("launch")}/restore.launch.py">'
    ours += '<arg name="wether" value="off"/><arg name="wheels" value="4"/></include>'
    (file := tmp_path / "robot.launch.xml").write_text(FAILS.replace("<node", f"{ours}<node"))
    assert ros2.start(file).wait(60) == 1
    assert "Did you mean weather?" in ros2.output
    assert "wheels" not in ros2.output
    assert not ros2.survivors()


def test_an_included_camera_gets_our_dds_profile_and_its_own_arguments(ros2, tmp_path):
    (file := tmp_path / "camera.launch.xml").write_text(DRIVER)
    ros2.start("restore.launch.py", f"camera_launch:={file}", "fps:=60", "autostart:=false")
    assert ros2.says("camera its_own 60")
    assert ros2.says("fastdds.xml")


def test_rt_detr_is_told_the_cameras_true_size(ros2):
    camera = CameraPublisher(ros2.rig.node)
    message = camera.message(DecodedImage.of(HAZY[:90]))
    ros2.start("isaac_ros.launch.py", f"image:={camera.topic}", "bypass:=true")
    wait_for(lambda: camera.send(message) and "detector " in ros2.output, "the detector")
    assert ros2.output.count("detector 160x90") == 1
