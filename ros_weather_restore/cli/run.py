"""`weather-restore run`: restore a picture, folder, video or bag, or only report on it."""

import argparse
import json
import os
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import ros_weather_restore
from ros_weather_restore.cli.options import add_settings, parser_for
from ros_weather_restore.cli.recording_options import add_recording_options, request_from
from ros_weather_restore.recordings.command import Faults, outcomes, tidy_exit
from ros_weather_restore.recordings.jobs import open_job
from ros_weather_restore.recordings.reports.writers import check_report_name, open_report
from ros_weather_restore.settings import Settings
from ros_weather_restore.system.memory import keep_frame_memory


def main(argv: list[str]) -> int:
    """Return 0 if every frame was read and written, and 1 if any was skipped."""
    arguments = _parser().parse_args(argv)
    settings, faults = Settings.pick(vars(arguments)).as_dict(), Faults()
    source, reports = arguments.input, arguments.report
    for report in reports:
        check_report_name(report)
    notes = {"weather_restore": json.dumps({"version": ros_weather_restore.__version__} | settings)}
    request = request_from(
        source, arguments, on_error=faults, output=arguments.output, reports=reports, notes=notes
    )
    keep_frame_memory()
    labels: Counter[str] = Counter()
    restored = 0
    with tidy_exit(), ExitStack() as stack:
        job = stack.enter_context(open_job(request))
        sinks = [
            stack.enter_context(
                open_report(path, source, settings, faults, overwrite=request.overwrite)
            )
            for path in reports
        ]
        restorer = stack.enter_context(closing(ros_weather_restore.Restorer(**settings)))
        began = time.perf_counter()
        for outcome in stack.enter_context(outcomes(request, job, restorer)):
            labels[outcome.result.weather.label] += 1
            restored += bool(outcome.result.applied)
            for add in sinks:
                add(outcome)
        slow = sorted(set(restorer.pending.values()) - {"compiling"})
    weather = ", ".join(f"{count} {label}" for label, count in labels.most_common())
    lines = [
        f"Restored {restored} of {labels.total()} frames ({weather}) "
        f"in {time.perf_counter() - began:.1f} s on {restorer.backend}.",
        *(f"Plain torch ran, which is slower: {reason}" for reason in slow),
        *job.remarks,
        *(f"Wrote {path}" for path in (job.output, *reports) if path),
        *([] if job.output else ["No frames were saved: add -o OUTPUT for that."]),
        *([f"Faults, named above: {len(faults)}."] if faults else []),
    ]
    print(os.fsencode("\n".join(lines)).decode(errors="replace"))
    return 1 if faults else 0


def _parser() -> argparse.ArgumentParser:
    parser = parser_for("run")
    parser.add_argument("input", type=Path, help="a picture, a folder of them, a video or a bag")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="a file or folder of the input's kind; omit to only report",
    )
    parser.add_argument(
        "--report",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help=".jsonl for a line a frame, .html for one page; repeat it for both",
    )
    add_recording_options(parser)
    add_settings(parser, Settings)
    return parser
