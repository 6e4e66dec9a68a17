"""Loading, signals, and the parameter files that people type."""

import json
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import GetState
from ros_kit import HAZY, pixels
from rosgraph_msgs.msg import Clock
from std_msgs.msg import String

from ros_weather_restore.ros.messages import latched_qos
from ros_weather_restore.ros.tools.listener import stamp_ns, wait_for
from ros_weather_restore.ros.tools.rig import NODE, RELAY
from ros_weather_restore.synthesis import scenes

SIGNAL_TRIALS = int(os.environ.get("SIGNAL_TRIALS", "2"))


def shared_segments(process):
    maps = psutil.Process(process.pid).memory_maps()
    return [Path(m.path) for m in maps if m.path.startswith("/dev/shm/") and m.size > 30e6]


def stops_cleanly(flight, number):
    (segment,) = shared_segments(flight.process)
    flight.process.send_signal(number)
    assert flight.process.wait(2) == 0
    assert "Traceback" not in flight.log
    assert not segment.exists()


def test_a_start_frees_the_shared_memory_of_killed_nodes_alone(rig):
    known = []

    def own_segments(relay):
        # A relay also maps its peers' segments, and locks its own only after mapping it.
        mapped = (path for path in shared_segments(relay) if path not in known)
        return [path for path in mapped if path.with_name(f"{path.name}_el").exists()]

    def start():
        relay = rig.start(RELAY)
        known.append(wait_for(lambda: own_segments(relay), "a segment", alive=[relay])[0])
        return relay, known[-1]

    (_, used), (killed, orphan) = start(), start()
    killed.kill()
    killed.wait()
    start()
    assert used.exists()
    assert not orphan.exists()


def test_frames_pass_through_while_loading_and_a_hang_does_not_block_the_exit(fly):
    flight = fly(fault="loading")
    image, status = flight.answer(lambda status: True)
    assert (status["skipped"], status["label"]) == ("models are still loading", "unknown")
    assert np.array_equal(pixels(image), HAZY)
    flight.break_with("")
    flight.restored()
    flight.break_with("hang")
    flight.camera.send(flight.message())
    flight.wait(lambda: flight.report("is silent"))
    stops_cleanly(flight, signal.SIGTERM)


@pytest.mark.parametrize("trial", range(SIGNAL_TRIALS))
def test_a_signal_mid_frame_ends_the_node_cleanly(fly, trial):
    flight = fly({"weather": "rain", "build_engines": True})
    message = flight.message(scenes.clip("haze", (640, 480))[0])
    flight.restored(message)
    frames = flight.listener.frames + random.Random(trial).randrange(10)
    flight.stream(lambda: flight.listener.frames > frames, [message], pause=0.002)
    stops_cleanly(flight, (signal.SIGINT, signal.SIGTERM)[trial % 2])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("strength: 3", "strength: 3 is not a number from 0 to 1"),
        ("weather: fog", "weather: 'fog' is not one of auto, haze"),
        ("strenght: 0.5", "strenght is not a parameter of weather_restore. Did you mean strength?"),
        ("models: {folder}", "haze.safetensors is missing or damaged"),
        ("models: {folder}/nowhere", "is not a folder with .safetensors files"),
        ("threads: [1, 2]", "threads: [1, 2] is not a whole number"),
        ("qos_overrides./a.publisher.reliability: besteffort", "is not one of system_default"),
        ("use_sim_time: 'true'", "use_sim_time"),
        ("weather: [", "cannot read the ROS arguments"),
    ],
)
def test_a_bad_start_gives_one_message_and_a_failing_exit(rig, tmp_path, line, cause):
    (tmp_path / "haze.safetensors").write_bytes(b"half a download")
    file = tmp_path / "params.yaml"
    file.write_text(
        f"/**/weather_restore:\n  ros__parameters:\n    {line.format(folder=tmp_path)}\n"
    )
    node = rig.start(ros_args=["--params-file", str(file)], stderr=subprocess.PIPE)
    errors = node.communicate(timeout=120)[1]
    assert node.returncode == 1
    assert errors.count("weather-restore node: ") == 1
    assert cause in errors
    assert "Traceback" not in errors


def test_a_parameter_file_may_be_typed_loosely_and_shared_with_others(fly, tmp_path):
    file = tmp_path / "params.yaml"
    text = (
        "/**:\n  ros__parameters:\n    wheel_radius: 0.1\n    tiers: fast\n"
        "/**/weather_restore:\n  ros__parameters:\n    strength: 1\n    weather: off\n"
        "    tier: Quality\n    max_rate_hz: 15\n    threads: 1.0\n    autostart: 'False'\n"
        "    reliable: true\n"
    )
    file.write_bytes(text.replace("\n", "\r\n").encode())
    flight = fly(ros_args=["--params-file", str(file)])
    assert flight.call(GetState, "get_state").current_state.label == "unconfigured"
    assert flight.change_state("CONFIGURE")
    infos = flight.collect(String, "weather/info", latched_qos())
    values = json.loads(flight.wait(lambda: infos)[-1].data)["parameters"]
    expected = {"strength": 1.0, "weather": "off", "tier": "quality", "max_rate_hz": 15.0}
    assert {name: values[name] for name in expected} == expected
    assert "Did you mean tier?" in flight.log


def test_command_line_options_beat_every_section_of_a_file(rig, tmp_path):
    section = "  ros__parameters:\n    max_rate_hz: 5\n"
    (file := tmp_path / "params.yaml").write_text(f"/**:\n{section}/**/weather_restore:\n{section}")
    program, ros_args = (*NODE, "--max-rate-hz", "fast"), ["--params-file", str(file)]
    node = rig.start(program, ros_args=ros_args, stderr=subprocess.PIPE)
    assert "max_rate_hz: 'fast' is not a number" in node.communicate(timeout=120)[1]


def test_a_fast_simulation_clock_stamps_diagnostics_without_being_read_each_time(fly, rig):
    flight = fly({"use_sim_time": True, "autostart": False})
    reports = flight.collect(DiagnosticArray, "/diagnostics")
    clock = rig.node.create_publisher(Clock, "/clock", 1)
    flight.wait(lambda: reports and clock.get_subscription_count())

    def sleeps():  # Of the busiest of Python's threads: those of DDS have names of their own.
        tasks = Path(f"/proc/{flight.process.pid}/task").glob("*/status")
        texts = [text for text in map(Path.read_text, tasks) if "dds." not in text]
        return max(int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", t)[1]) for t in texts)

    before = sleeps()
    for tick in range(2000):
        clock.publish(Clock(clock=Time(sec=77, nanosec=tick)))
        time.sleep(0.001)
    assert sleeps() - before < 500
    flight.wait(lambda: stamp_ns(reports[-1]) == 77 * 10**9 + 1999)
