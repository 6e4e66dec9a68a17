"""On unlabelled footage, objects count as tracks that last, and a difference is no benefit."""

import itertools
import json
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data

from ros_weather_restore.evaluation.detection.changes import report_changes
from ros_weather_restore.evaluation.detection.detectors import Detection
from ros_weather_restore.evaluation.detection.matching import Change
from ros_weather_restore.evaluation.detection.tracks import Linker
from ros_weather_restore.recordings.frames import Frame
from ros_weather_restore.recordings.jobs import Request
from ros_weather_restore.settings import Settings

GROUND = data.coffee()


def tracks_of(frames):
    """Link (picture, [(left, kind)]) at 10 Hz, and return the finished tracks."""
    linker, ended = Linker(itertools.count()), []
    for number, (rgb, objects) in enumerate(frames):
        changes = [Change(kind, "car", (x, 50, x + 8, 56), 0.9, 0.9) for x, kind in objects]
        linker.link(changes, Frame(str(number), rgb, number / 10, number / 10))
        ended += linker.ended(number / 10)
    return ended + linker.ended(None)


@pytest.mark.parametrize(
    ("history", "kinds"),
    [
        ("kkkkkk", ["kept"]),
        ("gggggg", ["gained"]),
        ("ll.l.l", ["lost"]),
        ("ggggg", ["brief"]),
        ("kgkglkgk", ["kept"]),  # A score that hovers at the threshold is no difference.
        ("ggggggkk", ["gained"]),
        ("gg......gg", ["brief", "brief"]),
    ],
)
def test_a_track_counts_where_it_lasts(history, kinds):
    names = {"k": "kept", "g": "gained", "l": "lost"}
    frames = [(GROUND, [(90, names[each])] if each in names else []) for each in history]
    assert [track.kind for track in tracks_of(frames)] == kinds


@settings(max_examples=15, derandomize=True, deadline=None)
@given(pan=st.integers(0, 40), speed=st.integers(-4, 4))
def test_small_objects_keep_their_tracks_while_the_camera_pans(pan, speed):
    frames = [
        (GROUND[:, pan * n : pan * n + 360], [(260 + (speed - pan) * n, "gained")])
        for n in range(6)
    ]
    assert [track.kind for track in tracks_of(frames)] == ["gained"]


class Brightener:
    settings = Settings()

    def prepare(self, width, height):
        pass

    def __call__(self, rgb, stamp):
        return SimpleNamespace(image=rgb + np.uint8(100), applied=("haze",))


def detect(rgb):
    """See a car always; after restoring also a hedge, and in one frame a bin."""
    names = ["car"] + ["<u>hedge"] * int(rgb.min() >= 100) + ["bin"] * int(rgb.min() == 103)
    return [Detection((20 * n, 5, 20 * n + 9, 15), 0.9, name) for n, name in enumerate(names)]


@pytest.mark.parametrize(
    ("rate_hz", "headline"),
    [
        (10, "Tracks that last: 1 in both, 1 only restored, 0 only untouched"),
        (None, "Boxes: 8 in both, 9 only restored, 0 only untouched"),
    ],
)
def test_the_report_counts_tracks_and_claims_no_benefit(tmp_path, capsys, rate_hz, headline):
    source, output = tmp_path / "frames", tmp_path / "report"
    source.mkdir()
    for number in range(8):
        Image.fromarray(np.full((32, 64, 3), number, np.uint8)).save(source / f"{number}.png")
    assert report_changes(Request(source, rate_hz=rate_hz), Brightener(), detect, output) == 0
    printed, page = capsys.readouterr().out, (output / "index.html").read_text()
    assert headline in printed
    assert "not benefits" in printed
    assert "not benefits" in page
    assert 'class="good"' not in page
    assert "<u>" not in page
    assert "&lt;u&gt;hedge" in page
    assert page.count("<img") == (1 if rate_hz else 9)
    if rate_hz:
        tracks = map(json.loads, (output / "tracks.jsonl").read_text().splitlines())
        found = {each["label"]: (each["change"], each["frames_after"]) for each in tracks}
        assert found == {"car": ("kept", 8), "<u>hedge": ("gained", 8), "bin": ("brief", 1)}
