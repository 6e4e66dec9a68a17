import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recording_kit import DOWN, EPOCH, Inverter, outcome_of, scene, write_bag

from ros_weather_restore.evaluation.detection.changes import report_changes
from ros_weather_restore.evaluation.detection.detectors import Detection
from ros_weather_restore.evaluation.detection.matching import changes_between
from ros_weather_restore.recordings.files import MediaError
from ros_weather_restore.recordings.frames import Frame
from ros_weather_restore.recordings.jobs import Request
from ros_weather_restore.recordings.pictures.reader import read_picture
from ros_weather_restore.recordings.reports.counts import FrameCounts
from ros_weather_restore.recordings.reports.history import MOST_SPANS, History
from ros_weather_restore.recordings.reports.writers import open_report
from ros_weather_restore.recordings.steps import Outcome
from ros_weather_restore.result import KINDS, Result, Weather

RGB = scene(0, 6, 8)


def moment(number, label, level, topic=""):
    frame = Frame(str(number), RGB, number / 10, number / 10, topic)
    return outcome_of(frame, 255 - RGB, label, level)


def test_long_history_stays_small_and_keeps_each_peak():
    history, peaks = History(), {1234: 0.9, 1235: 0.95, 7000: 0.6, 9000: 0.7}
    for number in range(10_000):
        if number == 5000:
            history.add(moment(number, "snow", 0.3))
        else:
            history.add(moment(number, "haze", peaks.get(number, 0.1)))
    assert len(history.spans) <= MOST_SPANS
    assert sum(span.frames for span in history.spans) == 10_000
    assert [max(span.high[gauge] for span in history.spans) for gauge in KINDS] == [0.95, 0, 0.3]
    assert [each.position for each in history.moments()] == [123.5, 900, 700, 500]


@pytest.mark.parametrize("frames", [1, 2, 900])
def test_page_is_self_contained_and_names_stay_text(tmp_path, frames):
    name = "<script>alert(1)</script>"
    with open_report(tmp_path / "r.html", Path("<i>"), {"a": name}, [name], overwrite=False) as add:
        for number in range(frames):
            add(moment(number, "rain", 0.4, name))
    page = (tmp_path / "r.html").read_text()
    assert "<script" not in page
    assert "<i>" not in page
    assert "&lt;script&gt;" in page
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', page))
    assert page.count("<img") == (6 if frames == 900 else 2)
    assert page.count("<polygon") == (4 if frames > 1 else 0)


def test_each_frame_is_counted_once_and_the_page_shows_visibility_and_the_unknown(tmp_path):
    frames = [Frame(str(number), RGB, number / 10, number / 10) for number in range(6)]
    hazy, clear = outcome_of(frames[0], RGB).result, outcome_of(frames[0], RGB, "clear").result
    dark = Weather("unknown", 0, 0.01, 0, 0, visibility=0.02)
    results = [
        replace(clear, applied=("haze",)),
        replace(hazy, applied=("rain", "haze"), usable=False),
        clear,
        replace(clear, weather=dark, usable=False, skipped="too dark"),
        Result.unmeasured(RGB, "bypass"),
        hazy,
    ]
    counts = FrameCounts()
    with open_report(tmp_path / "r.html", Path("in"), {}, [], overwrite=False) as add:
        for frame, result in zip(frames, results, strict=True):
            add(Outcome(frame, result, 1.0))
            counts.add(result)
    assert str(counts) == (
        "2 restored (1 for haze, 1 for rain and haze, 1 of them still unusable), 1 clear, "
        "1 unusable, 1 unknown (not measured), 1 left in weather"
    )
    text = re.sub(r"\s+", " ", re.sub("<.*?>", " ", (tmp_path / "r.html").read_text()))
    assert "1 clear 1 unusable 1 unknown (not measured) 1 left in weather 0.02 lowest vis" in text
    assert "frame 4 at 0.40 s: not measured" in text
    assert "frame 3 at 0.30 s · unknown · visibility 0.02" in text


def test_page_of_frames_that_were_never_measured_claims_no_reading(tmp_path):
    with open_report(tmp_path / "r.html", Path("in"), {}, [], overwrite=False) as add:
        for name in ("a.tif", "b.tif"):
            add(Outcome(Frame(name, RGB), Result.unmeasured(RGB, "thermal"), 0.0))
    page = (tmp_path / "r.html").read_text()
    assert "2 unknown" in page
    assert "No weather was found" not in page
    assert "lowest visibility" not in page


def found(left, score, label="car"):
    return Detection((left, 10, left + 20, 30), score, label)


def test_changes_are_kept_gained_and_lost():
    before = [found(0, 0.9), found(100, 0.8), found(200, 0.3), found(300, 0.7), found(400, 0.1)]
    after = [found(0, 0.2), found(3, 0.6), found(100, 0.4), found(200, 0.7), found(300, 0.7, "bus")]
    assert [(c.kind, c.label, c.before, c.after) for c in changes_between(before, after, 0.5)] == [
        ("kept", "car", 0.9, 0.6),
        ("lost", "car", 0.8, 0.4),
        ("gained", "car", 0.3, 0.7),
        ("lost", "car", 0.7, None),
        ("gained", "bus", None, 0.7),
    ]


detections = st.lists(st.builds(found, st.integers(0, 40), st.floats(0, 1), st.sampled_from("ab")))


@settings(derandomize=True, deadline=None, database=None)
@given(detections, detections)
def test_every_confident_detection_is_counted_once(before, after):
    kinds = [change.kind for change in changes_between(before, after, 0.5)]
    assert kinds.count("kept") + kinds.count("lost") == sum(d.score >= 0.5 for d in before)
    assert kinds.count("kept") + kinds.count("gained") == sum(d.score >= 0.5 for d in after)
    assert {change.kind for change in changes_between(before, before[::-1], 0.5)} <= {"kept"}


def test_report_has_the_stamp_and_crop_of_each_change(tmp_path, capsys):
    def detector(rgb):
        outside = Detection((-90, -90, -80, -80), 0.8, "<u>")
        return [found(0, 0.9), found(40, 0.9, "deer") if rgb[0, 0, 0] > 128 else outside]

    def report(folder, overwrite=False):
        request = Request(source, topics=[DOWN], overwrite=overwrite)
        return report_changes(request, Inverter(), detector, folder, every=3)

    source, output = write_bag(tmp_path / "in", "mcap"), tmp_path / "changes"
    assert report(output) == 0
    assert "0 in both, 0 only restored, 0 only untouched" in capsys.readouterr().out
    lines = [json.loads(line) for line in (output / "changes.jsonl").read_text().splitlines()]
    gained = [line for line in lines if line["change"] == "gained"]
    assert [(line["label"], line["time"]) for line in gained] == [("deer", 0), ("deer", 0.3)]
    assert gained[1]["stamp"] == pytest.approx(EPOCH / 1e9 + 0.295, abs=1e-5)
    left, right = np.split(read_picture(output / gained[0]["crop"])[..., 2], 2, axis=1)
    assert np.median(left) == pytest.approx(50, abs=4)
    assert np.median(right) == pytest.approx(205, abs=4)
    assert gained[0]["track"] == gained[1]["track"]
    assert report(output, overwrite=True) == 0
    for folder, overwrite in [(output, False), (tmp_path, True)]:
        with pytest.raises(MediaError, match=r"exists|the input"):
            report(folder, overwrite)
