"""`weather-restore run`: restore a picture, folder, video or bag, or only report on it."""

import argparse
import json
import os
import time
from contextlib import ExitStack, closing
from pathlib import Path

import ros_weather_restore
from ros_weather_restore.cli.options import add_settings, parser_for
from ros_weather_restore.cli.recording_options import add_recording_options, request_from
from ros_weather_restore.recordings.command import Faults, open_job, outcomes, tidy_exit
from ros_weather_restore.recordings.reports.counts import FrameCounts
from ros_weather_restore.recordings.reports.writers import check_report_name, open_report
from ros_weather_restore.settings import Settings
from ros_weather_restore.system.memory import keep_frame_memory
from ros_weather_restore.system.threads import limit_threads


def main(argv: list[str]) -> int:
    """Return 0 if nothing was lost, and 1 if something was."""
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
    counts, depths = FrameCounts(), set()
    # The output is finished before the reports, which must not tell of one that failed.
    with tidy_exit(), ExitStack() as open_reports, open_job(request) as job:
        sinks = [
            open_reports.enter_context(
                open_report(path, source, settings, faults, overwrite=request.overwrite)
            )
            for path in reports
        ]
        with (
            closing(ros_weather_restore.Restorer(**settings)) as restorer,
            outcomes(request, job, restorer) as frames,
        ):
            limit_threads(restorer.settings.threads)
            began = time.perf_counter()
            for outcome in frames:
                counts.add(outcome.result)
                depths.add(outcome.frame.bit_depth)
                for add in sinks:
                    add(outcome)
            slow = sorted(set(restorer.pending.values()) - {"compiling"})
    total, seconds = counts.fates.total(), time.perf_counter() - began
    noun = "frame" if total == 1 else "frames"
    lines = [f"{total} {noun} in {seconds:.1f} s on {restorer.backend}: {counts}."]
    lines += [f"Plain torch ran, which is slower: {reason}" for reason in slow]
    if found := " and ".join(map(str, sorted(depths - {0, request.camera.bit_depth}))):
        lines.append(f"16-bit frames use {found} bits. If that is wrong, add --bit-depth.")
    lines += job.remarks
    lines += [f"Wrote {path}" for path in (job.output, *reports) if path]
    if job.output is None:
        lines.append("No frames were saved: add -o OUTPUT for that.")
    if faults:
        lines.append(f"Faults, named above: {len(faults)}.")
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
