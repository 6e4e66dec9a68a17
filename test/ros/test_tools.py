"""The player, the doctor and the soak, as their commands."""

import subprocess
import sys

import cv2
import numpy as np
from ros_kit import HAZY, pixels
from sensor_msgs.msg import Image

from ros_weather_restore import Restorer
from ros_weather_restore.cli.checks.machine import engines
from ros_weather_restore.ros.messages import picture_qos
from ros_weather_restore.ros.tools.listener import stamp_ns, wait_for
from ros_weather_restore.ros.tools.soak import soak
from ros_weather_restore.settings import Settings
from ros_weather_restore.system.installation import explain

COMMAND = ("-m", "ros_weather_restore")


def watch(rig):
    got = []
    rig.node.create_subscription(Image, "image", lambda m: got.append(m), picture_qos(depth=30))
    return got


def doctor(rig, cache, *arguments):
    environment = {**rig.environment, "XDG_CACHE_HOME": str(cache)}
    command = [sys.executable, *COMMAND, "doctor", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=180)


def test_a_folder_plays_once_in_order_at_its_rate(rig, tmp_path):
    for index in (1, 2, 10):
        cv2.imwrite(str(tmp_path / f"{index}.png"), np.full((4, 6, 3), index, np.uint8))
    got = watch(rig)
    assert rig.start((*COMMAND, "play", str(tmp_path), "--once", "--rate", "5")).wait(60) == 0
    assert [pixels(each).max() for each in got] == [1, 2, 10]
    assert stamp_ns(got[2]) - stamp_ns(got[0]) > 0.3e9


def test_a_picture_repeats_at_30_hz_and_the_preflight_fails_without_engines(rig, tmp_path):
    cv2.imwrite(str(tmp_path / "hazy.png"), HAZY[..., ::-1])
    got = watch(rig)
    player = rig.start((*COMMAND, "play", str(tmp_path / "hazy.png")))
    wait_for(lambda: len(got) > 30, "frames")
    assert np.array_equal(pixels(got[0]), HAZY)
    assert stamp_ns(got[30]) - stamp_ns(got[0]) > 0.9e9

    topic = f"{rig.namespace}/image"
    report = doctor(rig, tmp_path, "--topic", topic, "--seconds", "2", "--threads", "1")
    assert report.returncode == 1
    assert f"{topic}: 160x120" in report.stdout
    assert "FAIL engines" in report.stdout
    assert "fix: weather-restore compile --size 160x120" in report.stdout
    player.stop()
    assert player.returncode == 0


def test_a_short_soak_accounts_for_its_frames():
    settings = {"build_engines": False, "threads": 1}
    outcome = soak(4, [(96, 64), (161, 91)], settings, scene_s=0.4)
    assert (outcome.good_in, outcome.bad_in, outcome.exit_code) == (119, 1, 0)
    assert len(outcome.delays_ms) > 30
    assert "frames in   119 good, 1 bad" in str(outcome)


def test_a_missing_package_names_the_interpreter_and_the_fix():
    message = explain(ModuleNotFoundError(name="torch.nn"))
    assert message.startswith(f"{sys.executable} cannot import torch.")
    assert "python -m colcon build" in message


def test_the_preflight_checks_every_engine_whichever_weather_it_times(monkeypatch):
    modes = []
    monkeypatch.setattr(Restorer, "prepare", lambda self, *_: modes.append(self.settings.weather))
    assert engines(Settings(weather="rain"), 64, 48).level == "ok"
    assert modes == ["auto"]
