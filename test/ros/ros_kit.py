"""A real node in a process of its own, and a camera and a listener beside it."""

import itertools
import time
from pathlib import Path

import numpy as np
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.parameter import Parameter

from ros_weather_restore.messages.encodings import DecodedImage
from ros_weather_restore.ros.messages import picture_qos
from ros_weather_restore.ros.scheduler import LOADING
from ros_weather_restore.ros.tools.camera import CameraPublisher
from ros_weather_restore.ros.tools.listener import Listener, stamp_ns, wait_for
from ros_weather_restore.ros.tools.rig import NODE
from ros_weather_restore.synthesis import scenes

FAULTY = (str(Path(__file__).with_name("faulty_node.py")),)
HAZY = scenes.clip("haze", (160, 120))[0]
PATIENT = {"weather": "haze", "build_engines": False, "max_latency_ms": 30_000, "threads": 1}


def pixels(image):
    """Read a packed 8-bit Image without our own decoder."""
    return np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, -1)


class Flight:
    def __init__(self, rig, folder, parameters=(), *, fault=None, ros_args=(), env=(), **camera):
        self.rig, self._log, self._fault = rig, folder / "log", folder / "fault"
        self.break_with(fault or "")
        self.camera = CameraPublisher(rig.node, **camera)
        self.listener = Listener(rig.node)
        # Humble always checks fields, and slowly; this makes later releases do the same.
        env = {"FAULT": str(self._fault), "ROS_PYTHON_CHECK_FIELDS": "1", **dict(env)}
        with self._log.open("w") as log:
            self.process = rig.start(
                NODE if fault is None else FAULTY,
                {**PATIENT, **dict(parameters)},
                ros_args,
                env=env,
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return self._log.read_text()

    def break_with(self, fault):
        self._fault.with_suffix(".new").write_text(fault)
        self._fault.with_suffix(".new").replace(self._fault)

    def message(self, rgb=HAZY, encoding="rgb8", camera=None):
        return (camera or self.camera).message(DecodedImage.of(rgb, encoding))

    def live_frames(self):
        """Return hazy frames with a sensor's noise, which are not taken for a frozen camera."""
        rng = np.random.default_rng(0)
        return [self.message(HAZY ^ rng.integers(0, 2, HAZY.shape, np.uint8)) for _ in range(5)]

    def wait(self, find, what="the expected output"):
        return wait_for(find, what, alive=[self.process])

    def stream(self, until, messages=None, pause=0.04):
        """Send frames, hazy ones by default, until `until()` returns something."""
        source = itertools.cycle(messages or [self.message()])

        def attempt():
            self.camera.send(next(source))
            time.sleep(pause)
            return until()

        return self.wait(attempt)

    def healthy_report(self):
        """Send live frames, each when the last has come out, until /diagnostics is OK."""
        frames = itertools.cycle(self.live_frames())

        def attempt():
            stamp = self.camera.send(next(frames))
            self.wait(lambda: stamp in self.listener.statuses)
            report = self.listener.diagnostics
            return report["level"] == "0" and float(report["restored_hz"]) > 0 and report

        return self.wait(attempt)

    def answer(self, accept=lambda status: status["skipped"] != LOADING, message=None):
        """Send a frame again and again until its status is accepted; return picture and status."""
        since = time.time_ns()

        def find():
            image = self.listener.picture
            status = image and self.listener.statuses.get(stamp_ns(image))
            return status and stamp_ns(image) > since and accept(status) and (image, status)

        return self.stream(find, message and [message])

    def restored(self, message=None):
        return self.answer(lambda status: status["applied"], message)

    def report(self, text):
        """Return the latest /diagnostics if its message holds `text`."""
        report = self.listener.diagnostics
        return report if text in report.get("message", "") else None

    def collect(self, kind, topic, qos=None):
        got = []
        self.rig.node.create_subscription(
            kind, topic, lambda message: got.append(message), qos or picture_qos()
        )
        return got

    def call(self, kind, service, **fields):
        client = self.rig.node.create_client(kind, f"weather_restore/{service}")
        self.wait(client.service_is_ready, service)
        time.sleep(0.2)  # The reply's path is discovered separately.
        future = client.call_async(kind.Request(**fields))
        self.wait(future.done, service)
        return future.result()

    def change_state(self, name):
        transition = Transition(id=getattr(Transition, f"TRANSITION_{name}"))
        return self.call(ChangeState, "change_state", transition=transition).success

    def set(self, **values):
        batch = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        return self.call(
            SetParametersAtomically, "set_parameters_atomically", parameters=batch
        ).result
