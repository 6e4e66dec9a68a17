import json
import re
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
from ros_weather_restore.recordings.reports.history import MOST_SPANS, History
from ros_weather_restore.recordings.reports.writers import open_report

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
    assert [max(span.high[gauge] for span in history.spans) for gauge in range(3)] == [0.95, 0, 0.3]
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
    assert page.count("<polygon") == (3 if frames > 1 else 0)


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
    assert "2 detections gained, 2 lost, 2 kept" in capsys.readouterr().out
    lines = [json.loads(line) for line in (output / "changes.jsonl").read_text().splitlines()]
    gained = [line for line in lines if line["change"] == "gained"]
    assert [(line["label"], line["time"]) for line in gained] == [("deer", 0), ("deer", 0.3)]
    assert gained[1]["stamp"] == pytest.approx(EPOCH / 1e9 + 0.295, abs=1e-5)
    left, right = np.split(read_picture(output / gained[0]["crop"])[..., 2], 2, axis=1)
    assert np.median(left) == pytest.approx(50, abs=4)
    assert np.median(right) == pytest.approx(205, abs=4)
    assert "&lt;u&gt;" in (output / "index.html").read_text()
    assert report(output, overwrite=True) == 0
    for folder, overwrite in [(output, False), (tmp_path, True)]:
        with pytest.raises(MediaError, match=r"exists|the input"):
            report(folder, overwrite)
