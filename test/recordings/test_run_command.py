import json
import resource
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from recording_kit import DOWN, FRONT, Inverter, convert, inverted, scene, write_bag, write_video

from ros_weather_restore import Restorer
from ros_weather_restore.cli.main import main
from ros_weather_restore.errors import StageError
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Frame
from ros_weather_restore.recordings.pictures.reader import read_picture
from ros_weather_restore.recordings.prefetch import AHEAD, overlapped
from ros_weather_restore.recordings.restorers import CameraRestorers
from ros_weather_restore.recordings.sources import read_frames
from ros_weather_restore.recordings.steps import Step
from ros_weather_restore.system.extras import ExtraError, needs

HAZE = ["--weather", "haze", "--backend", "cpu", "--build-engines", "false"]
STATUS = {"label", "confidence", "haze_density", "rain_intensity", "snow_intensity", "applied"}
STATUS |= {"skipped", "usable", "backend", "dropped", "latency_ms"}
STATUS |= {"visibility", "reading_age_ms"}


def run(*words):
    return main(["run", *map(str, words), *HAZE])


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def everything(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def noise(number):
    return np.random.default_rng(number).integers(0, 255, (96, 128, 3), np.uint8)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for number in (1, 2, 10):
        Image.fromarray(noise(number) // 2 + 100).save(tmp_path / "in" / f"{number}.png")
    return tmp_path / "in"


@pytest.fixture(params=["picture", "video", "mcap", "sqlite3", "ros1"])
def recording(request, tmp_path):
    """A source, its output's name and the job's options."""
    if request.param == "picture":
        Image.fromarray(noise(0)).save(tmp_path / "in.png")
        return tmp_path / "in.png", tmp_path / "out.png", {}
    if request.param == "video":
        return write_video(tmp_path / "in.mp4", range(0, 800, 40), noise), tmp_path / "out.mp4", {}
    suffix = ".bag" if request.param == "ros1" else ""
    source = write_bag(tmp_path / f"in{suffix}", request.param, range(20), noise)
    return source, tmp_path / f"out{suffix}", {"topics": [FRONT]}


@pytest.fixture
def inverter(monkeypatch):
    monkeypatch.setattr("ros_weather_restore.Restorer", Inverter)


def test_folder_is_restored_as_stills_with_a_line_each(folder, tmp_path):
    assert run(folder, "-o", tmp_path / "out", "--report", tmp_path / "r.jsonl") == 0
    report = lines(tmp_path / "r.jsonl")
    assert [line["frame"] for line in report] == ["1.png", "2.png", "10.png"]
    assert all(line.keys() == {"frame", *STATUS} and line["applied"] == "haze" for line in report)
    restorer = Restorer(weather="haze", backend="cpu", build_engines=False)
    expected = restorer(read_picture(folder / "10.png")).image
    assert np.array_equal(read_picture(tmp_path / "out" / "10.png"), expected)


def test_bad_file_is_named_and_skipped(folder, tmp_path, capsys):
    (folder / "<b>3.png").write_text("not a picture")
    assert run(folder, "-o", tmp_path / "out", "--report", tmp_path / "r.html") == 1
    assert "<b>3.png" in capsys.readouterr().err
    assert "&lt;b&gt;3.png" in (tmp_path / "r.html").read_text()
    assert len(list((tmp_path / "out").iterdir())) == 3


def test_cameras_do_not_share_their_history(tmp_path):
    source = write_bag(tmp_path / "in", "mcap", pictures=noise)
    assert run(source, "-o", tmp_path / "both", "--topic", FRONT, "--topic", DOWN) == 0
    assert run(source, "-o", tmp_path / "one", "--topic", FRONT) == 0
    both, one = (
        [frame.rgb for frame in read_frames(tmp_path / name, topic="/front/restored/image")]
        for name in ("both", "one")
    )
    assert np.array_equal(both, one)
    assert not np.array_equal(one[-1], noise(5))


def test_without_an_output_it_only_reports(tmp_path):
    source = write_bag(tmp_path / "in", "sqlite3")
    assert run(source, "--topic", DOWN, "--start", 0.4, "--report", tmp_path / "r.jsonl") == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "r.jsonl"]
    report = [(each["frame"], each["time"], each["topic"]) for each in lines(tmp_path / "r.jsonl")]
    assert report == [(0, 0.4, DOWN), (1, 0.5, DOWN)]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("in -o in --overwrite", "is the input"),
        ("in/1.png -o in --overwrite", "is the input"),
        ("in/1.png -o link.png --overwrite", "is the input"),
        ("in -o old", "exists"),
        ("in -o new --report old/r.jsonl", "exists"),
        ("in --report a.jsonl --report ./a.jsonl", "two outputs"),
        ("in --report a.csv", ".jsonl or an .html"),
        ("in -o a.png", "becomes a folder"),
        ("in/1.png -o a.mp4", "ends in"),
        ("in --start 1", "need times"),
        ("in --sequence --start 2 --end 1", "no stretch"),
        ("in --sequence --start 60 -o new", "no readable frame"),
        ("in --rate 0", "--rate"),
        ("in --topic /a", "bag's camera"),
        ("missing.png -o a.png", "no such file"),
    ],
)
def test_refusal_names_its_cause_and_changes_nothing(folder, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(root := folder.parent)
    (root / "old").mkdir()
    for name in ("10.png", "r.jsonl"):
        (root / "old" / name).write_text("mine")
    (root / "link.png").symlink_to(folder / "1.png")
    before = everything(root)
    assert run(*words.split()) == 1
    assert cause in capsys.readouterr().err
    assert everything(root) == before


@contextmanager
def largest_file(size):
    """Make writes fail, as on a full disk, in any file that grows past `size`."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_full_disk_keeps_the_older_output(recording, tmp_path):
    source, output, options = recording
    convert(source, output, **options)
    before = everything(tmp_path)
    with pytest.raises(MediaError, match=f"cannot write {output}"), largest_file(30_000):
        convert(source, output, overwrite=True, **options)
    assert everything(tmp_path) == before


def test_interrupt_leaves_nothing(recording, tmp_path):
    def interrupted(frame):
        if frame.name in ("in.png", "12"):
            raise KeyboardInterrupt
        return inverted(frame)

    source, output, options = recording
    with pytest.raises(KeyboardInterrupt):
        convert(source, output, interrupted, **options)
    assert list(tmp_path.iterdir()) == [source]


def test_terminated_command_leaves_nothing(tmp_path):
    source = write_video(tmp_path / "in.mkv", range(0, 120_000, 40), sound=False)
    words = ["run", source, "-o", tmp_path / "out.mkv", "--report", tmp_path / "r.jsonl", *HAZE]
    command = [sys.executable, "-m", "ros_weather_restore", *words]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not any(tmp_path.glob(".*/r.jsonl")):
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == [source]


def test_stages_overlap_and_reading_stays_a_few_frames_ahead():
    meeting, read = threading.Barrier(3, timeout=30), []

    def steps():
        for number in range(50):
            read.append(number)
            if number == 2:
                meeting.wait()
            yield Step(number, Frame(str(number), scene()))

    def restore(frame):
        if frame.name == "1":
            meeting.wait()
        return inverted(frame)

    for number, (_, outcome) in enumerate(overlapped(steps(), restore)):
        if number == 0:
            meeting.wait()
        assert outcome.frame.name == str(number)
        assert len(read) <= number + 2 * AHEAD + 1
    assert len(read) == 50


def test_frame_that_fails_a_stage_is_kept_and_named():
    def failing(rgb, stamp):
        raise StageError("the haze stage failed")

    faults, frame = [], Frame("a.png", scene())
    outcome = CameraRestorers(failing, faults.append)(frame)
    assert outcome.result.image is frame.rgb
    assert outcome.status()["skipped"] == "the haze stage failed"
    assert "a.png" in str(faults[0])


def test_missing_extra_names_its_install_command():
    advice = r"absent_package.*scripts/install\.sh \S+ recordings"
    with pytest.raises(ExtraError, match=advice), needs("recordings"):
        __import__("absent_package")


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
@pytest.mark.usefixtures("inverter")
def test_thermal_picture_is_untouched_unless_its_depth_is_given(folder, tmp_path, capsys, suffix):
    source = folder / f"thermal{suffix}"
    cv2.imwrite(str(source), noise(0)[..., 0].astype(np.uint16) * 8 + 2000)
    assert run(folder, "-o", tmp_path / "out") == 0
    assert (tmp_path / "out" / source.name).read_bytes() == source.read_bytes()
    assert "3 restored (3 for haze" in (summary := capsys.readouterr().out)
    assert "0 clear, 0 unusable, 1 unknown (not measured)." in summary
    assert run(source, "-o", tmp_path / "known", "--bit-depth", 12) == 0
    assert (tmp_path / "known" / source.name).read_bytes() != source.read_bytes()


@pytest.mark.parametrize("kind", ["jsonl", "html"])
@pytest.mark.usefixtures("inverter")
def test_full_disk_is_blamed_on_the_file_that_it_refused(recording, tmp_path, capsys, kind):
    source, output, options = recording
    words = [source, "-o", output, "--report", tmp_path / f"r.{kind}"]
    words += [f"--topic={topic}" for topic in options.get("topics", ())]
    with largest_file(20_000):
        assert run(*words) == 1
    assert f"cannot write {output}:" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.usefixtures("inverter")
def test_full_disk_under_the_report_is_blamed_on_the_report(tmp_path, capsys):
    source = write_video(tmp_path / "in.mkv", range(0, 4000, 40), sound=False)
    with largest_file(20_000):
        assert run(source, "-o", tmp_path / "out.mkv", "--report", tmp_path / "r.jsonl") == 1
    assert f"cannot write {tmp_path / 'r.jsonl'}:" in capsys.readouterr().err


def interrupt_at(name):
    def restore(frame):
        if frame.name == name:
            raise KeyboardInterrupt
        return inverted(frame)

    return restore


def test_killed_folder_run_resumes_where_it_stopped(folder, tmp_path):
    output = tmp_path / "out"
    # The third picture's draft is whole, and about to be renamed.
    script = f"""
import os, pathlib, signal, recording_kit
replace = pathlib.Path.replace
def kill_at_last(draft, final):
    if final.name == "10.png":
        os.kill(os.getpid(), signal.SIGKILL)
    replace(draft, final)
pathlib.Path.replace = kill_at_last
recording_kit.convert(pathlib.Path({str(folder)!r}), pathlib.Path({str(output)!r}))
"""
    killed = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parent, check=False)
    assert killed.returncode == -signal.SIGKILL
    assert [frame.name for frame in convert(folder, output)] == ["10.png"]
    assert sorted(path.name for path in output.iterdir()) == ["1.png", "10.png", "2.png"]
    for path in output.iterdir():
        assert np.array_equal(read_picture(path), 255 - read_picture(folder / path.name))
    with pytest.raises(MediaError, match="exists"):
        convert(folder, output)


@pytest.mark.parametrize("change", ["settings", "input", "output", "stranger"])
def test_resuming_never_replaces_or_trusts_another_file(folder, tmp_path, change):
    output, notes = tmp_path / "out", {"weather_restore": "haze"}
    with pytest.raises(KeyboardInterrupt):
        convert(folder, output, interrupt_at("10.png"), notes=notes)
    if change == "settings":
        notes = {"weather_restore": "rain"}
    else:
        changed = {"input": folder / "2.png", "output": output / "2.png"}
        Image.fromarray(scene()).save(changed.get(change, output / "10.png"))
    before = everything(tmp_path)
    with pytest.raises(MediaError, match="other settings" if change == "settings" else "exists"):
        convert(folder, output, notes=notes)
    assert everything(tmp_path) == before


@pytest.mark.parametrize("options", [{"rate_hz": 30}, {"reports": [Path("r.jsonl")]}])
def test_resumed_sequence_or_report_sees_every_frame_and_writes_the_rest(folder, tmp_path, options):
    output = tmp_path / "out"
    with pytest.raises(KeyboardInterrupt):
        convert(folder, output, interrupt_at("10.png"), **options)
    first = (output / "1.png").stat()
    assert len(convert(folder, output, **options)) == 3
    assert (output / "1.png").stat().st_ino == first.st_ino
    assert (output / "10.png").exists()


def test_resumed_run_names_the_faults_of_the_killed_one(folder, tmp_path):
    page = Image.fromarray(scene())
    page.save(folder / "0.tif", save_all=True, append_images=[page])
    with pytest.raises(KeyboardInterrupt):
        convert(folder, tmp_path / "out", interrupt_at("10.png"), on_error=print)
    faults = []
    convert(folder, tmp_path / "out", on_error=faults.append)
    assert "0.tif has 2 pages" in str(faults[0])


def test_black_picture_is_counted_as_unusable(tmp_path, capsys):
    Image.new("RGB", (128, 96)).save(tmp_path / "night.png")
    assert main(["run", str(tmp_path / "night.png"), *HAZE[2:]]) == 0
    assert ": 0 restored, 0 clear, 1 unusable." in capsys.readouterr().out
