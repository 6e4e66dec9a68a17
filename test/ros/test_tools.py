"""The player, the doctor and the soak, as their commands."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
from ros_kit import HAZY, pixels
from sensor_msgs.msg import Image

from ros_weather_restore import Restorer
from ros_weather_restore.cli.checks.machine import engines
from ros_weather_restore.ros.health import COUNTS
from ros_weather_restore.ros.messages import picture_qos
from ros_weather_restore.ros.scheduler import LATE
from ros_weather_restore.ros.tools.listener import stamp_ns, wait_for
from ros_weather_restore.ros.tools.soak import soak
from ros_weather_restore.ros.tools.soak_report import CameraReport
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


def test_a_short_soak_of_two_cameras_accounts_for_their_frames():
    settings = {"build_engines": False, "threads": 1}
    outcome = soak(4, [(96, 64), (161, 91)], settings, scene_s=0.4, camera_count=2)
    assert (len(outcome.cameras), outcome.exit_code) == (2, 0)
    for camera in outcome.cameras:
        assert (camera.good_in, camera.bad_in, camera.adds_up) == (120, 1, True)
        assert len(camera.delays_ms) > 30
    assert "frames in   120 good, 1 bad" in str(outcome)


def test_a_soak_fails_for_raw_frames_a_pause_or_a_missing_frame():
    restored, clear = {"applied": "haze", "skipped": ""}, {"applied": "", "skipped": "clear"}
    counts = dict.fromkeys(COUNTS, 0) | {"published": 200, "superseded": 100}
    arrivals = [number / 20 for number in range(200)]
    good = CameraReport("a", 10, 300, 0, counts, [restored, clear] * 100, arrivals, [9.0] * 200)
    assert good.passed
    late = [{"applied": "", "skipped": LATE}] * 2
    assert not replace(good, statuses=late + good.statuses[2:]).passed
    assert not replace(good, arrivals=[t + 0.7 * (t > 5) for t in arrivals]).passed
    assert not replace(good, good_in=301).passed


def test_a_missing_package_names_the_interpreter_and_the_fix():
    message = explain(ModuleNotFoundError(name="torch.nn"))
    assert message.startswith(f"{sys.executable} cannot import torch.")
    assert "python -m colcon build" in message


def test_the_preflight_checks_every_engine_whichever_weather_it_times(monkeypatch):
    modes = []
    monkeypatch.setattr(Restorer, "prepare", lambda self, *_: modes.append(self.settings.weather))
    assert engines(Settings(weather="rain"), 64, 48).level == "ok"
    assert modes == ["auto"]
