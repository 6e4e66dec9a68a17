"""Two cameras in one process: whatever befalls one, the other goes on being restored."""

import json
import signal
import subprocess
import time

import pytest
from ros_kit import FAULTY, PATIENT
from std_msgs.msg import String

from ros_weather_restore.messages.encodings import DecodedImage
from ros_weather_restore.ros.messages import latched_qos
from ros_weather_restore.ros.tools.camera import CameraPublisher
from ros_weather_restore.ros.tools.listener import Listener, wait_for
from ros_weather_restore.ros.tools.rig import NODE, RELAY, Rig
from ros_weather_restore.ros.tools.soak import BAD_FRAMES
from ros_weather_restore.synthesis import scenes

WIDTHS = {"front": 640, "down": 320}
MAX_LATENCY_MS = 800


class Aircraft:
    def __init__(self, rig, folder, program=FAULTY, ros_args=(), **popen):
        self.rig, self._fault = rig, folder / "fault"
        self.break_with("")
        self.cameras = {name: CameraPublisher(rig.node, f"{name}/raw") for name in WIDTHS}
        self.listeners = {name: Listener(rig.node, namespace=name) for name in WIDTHS}
        self.frames = {
            name: self.cameras[name].message(DecodedImage.of(scenes.clip("haze", (width, 480))[0]))
            for name, width in WIDTHS.items()
        }
        options = [f"--camera={rig.namespace}/{name}=raw" for name in WIDTHS]
        parameters = {**PATIENT, "max_latency_ms": MAX_LATENCY_MS}
        env = {"FAULT": str(self._fault)}
        self.process = rig.start((*program, *options), parameters, ros_args, env=env, **popen)

    def break_with(self, fault):
        self._fault.with_suffix(".new").write_text(fault)
        self._fault.with_suffix(".new").replace(self._fault)

    def stream(self, until, **instead):
        def attempt():
            for name, message in {**self.frames, **instead}.items():
                self.cameras[name].send(message)
            time.sleep(0.05)
            return until()

        return wait_for(attempt, "the expected output", alive=[self.process])

    def reports(self, name, text):
        return text in self.listeners[name].diagnostics.get("message", "")

    def restores(self, name, **instead):
        """Wait for 20 more restored pictures; return the statuses of all frames meanwhile."""
        listener = self.listeners[name]
        listener.forget()
        self.stream(lambda: len(listener.restored(list(listener.statuses))) >= 20, **instead)
        return list(listener.statuses.values())

    def assert_unharmed(self, name, **instead):
        assert {status["applied"] for status in self.restores(name, **instead)} == {"haze"}


@pytest.fixture(scope="module")
def shared_aircraft(tmp_path_factory):
    with Rig() as rig:
        yield Aircraft(rig, tmp_path_factory.mktemp("cameras"))


@pytest.fixture
def aircraft(shared_aircraft):
    shared_aircraft.break_with("")
    for name in WIDTHS:
        shared_aircraft.restores(name)
    return shared_aircraft


def test_each_camera_has_a_node_of_its_own_name_and_its_own_pictures(aircraft):
    nodes = aircraft.rig.node.get_node_names_and_namespaces()
    for name, width in WIDTHS.items():
        assert ("weather_restore", f"{aircraft.rig.namespace}/{name}") in nodes
        assert aircraft.listeners[name].picture.width == width


def test_one_cameras_bad_frames_leave_the_other_restoring(aircraft):
    aircraft.stream(lambda: aircraft.reports("front", "truncated"), front=BAD_FRAMES[0])
    aircraft.assert_unharmed("down", front=BAD_FRAMES[0])
    assert aircraft.listeners["down"].diagnostics["bad"] == "0"


@pytest.mark.parametrize(
    ("fault", "text"), [("hang", "hangs"), ("raise", "out of cheese"), ("nan", "finite")]
)
def test_one_cameras_hung_or_failing_stage_leaves_the_other_restoring(aircraft, fault, text):
    aircraft.break_with(f"{fault} {WIDTHS['front']}")
    aircraft.stream(lambda: aircraft.reports("front", text))
    aircraft.assert_unharmed("down")
    assert not aircraft.reports("down", text)
    assert aircraft.listeners["down"].diagnostics["backend"] == "cuda"


def test_one_cameras_stalled_subscriber_leaves_the_other_restoring(aircraft):
    remap = ["-r", "image:=front/restored/image"]
    subscriber = aircraft.rig.start((*RELAY, "--reliable"), ros_args=remap)
    aircraft.stream(lambda: aircraft.rig.node.count_subscribers("front/restored/image") == 2)
    aircraft.restores("front")
    subscriber.send_signal(signal.SIGSTOP)
    try:
        for _ in range(3):  # More bytes than a node's shared memory holds.
            aircraft.assert_unharmed("down")
        assert max(aircraft.listeners["down"].delays_ms.values()) < MAX_LATENCY_MS
    finally:
        subscriber.kill()


def test_a_signal_ends_the_process_within_two_seconds_though_both_cameras_hang(aircraft):
    aircraft.break_with("hang")
    aircraft.stream(lambda: all(aircraft.reports(name, "hangs") for name in WIDTHS))
    aircraft.process.terminate()
    assert aircraft.process.wait(2) == 0


@pytest.mark.parametrize(
    ("line", "cause"), [("strenght: 1", "Did you mean strength?"), ("models: /nowhere", "/nowhere")]
)
def test_each_node_reads_its_own_section_and_a_bad_one_stops_only_it(rig, tmp_path, line, cause):
    (file := tmp_path / "params.yaml").write_text(
        f"/**/front/weather_restore:\n  ros__parameters:\n    {line}\n"
        "/**/down/weather_restore:\n  ros__parameters:\n    strength: 0.5\n"
    )
    aircraft = Aircraft(rig, tmp_path, NODE, ["--params-file", str(file)], stderr=subprocess.PIPE)
    infos = []
    rig.node.create_subscription(
        String, "down/weather/info", lambda message: infos.append(message), latched_qos()
    )
    aircraft.restores("down")
    assert json.loads(aircraft.stream(lambda: infos)[-1].data)["parameters"]["strength"] == 0.5
    aircraft.stream(lambda: not rig.node.count_subscribers("front/raw"))
    aircraft.process.terminate()
    errors = aircraft.process.communicate()[1]
    assert cause in errors
    assert "Traceback" not in errors
