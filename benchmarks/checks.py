"""`python benchmarks/checks.py`: the figures that need no paired pictures."""

import argparse
from contextlib import closing
from pathlib import Path

import known_truth
import numpy as np
from steadiness import steadiness

from ros_weather_restore.cli.options import add_settings
from ros_weather_restore.evaluation.tables import table
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.recordings.sources import read_frames
from ros_weather_restore.restorer import Restorer
from ros_weather_restore.result import KINDS
from ros_weather_restore.settings import Settings

FOLDER_RATE_HZ = 30


def _weather_tables(scenes: list[Pixels], restorer: Restorer) -> None:
    gauges = {kind: known_truth.gauge_scores(scenes, kind, restorer) for kind in KINDS}
    rows = ([kind, *(f"{value:.3f}" for value in pair)] for kind, pair in gauges.items())
    print(table(["diagnostic", "Spearman", "gap, 480p to 1080p"], rows), end="\n\n")
    mixed = {kind: known_truth.mixed_scores(scenes, kind, restorer) for kind in ("rain", "snow")}
    rows = ([kind, *(f"{value:.1f}" for value in row.values())] for kind, row in mixed.items())
    print(table(["haze with", *mixed["rain"]], rows), end="\n\n")


def _target_table(scenes: list[Pixels], restorer: Restorer) -> None:
    def percent_kept(verdicts: list[bool]) -> str:
        return f"{np.mean(verdicts):.1%}" if verdicts else "-"

    rows = []
    for kind in KINDS:
        kept = known_truth.targets_kept(scenes, kind, restorer)
        large = [verdict for (_, size), each in kept.items() if size >= 8 for verdict in each]
        for look in known_truth.TARGET_LOOKS:
            by_size = (percent_kept(kept[look, size]) for size in known_truth.TARGET_SIZES)
            rows.append([kind, look, *by_size, ""])
        rows[-1][-1] = percent_kept(large)
    sizes = (f"{size} px" for size in known_truth.TARGET_SIZES)
    print(table(["stage", "target", *sizes, "all from 8 px"], rows), end="\n\n")


def _clip_row(path: Path, restorer: Restorer) -> list[object]:
    frames = read_frames(path, rate_hz=FOLDER_RATE_HZ)
    found = steadiness(((frame.rgb, frame.stamp or 0.0) for frame in frames), restorer)
    flicker = [f"{found.flicker:.2f}", f"{found.allowed:.2f}", found.frames_over]
    return [path.name, found.frames, found.untouched, " > ".join(found.labels), *flicker]


def main() -> None:
    """Print one table for each kind of input given."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=Path, help="clear pictures: diagnostics, mixed weather")
    parser.add_argument("--aerial", type=Path, help="clear aerial frames: small targets")
    parser.add_argument("--clips", type=Path, nargs="+", help="videos or folders: steadiness")
    add_settings(parser, Settings, without=["weather", "bypass"])
    arguments = parser.parse_args()
    with closing(Restorer(**Settings.pick(vars(arguments)).as_dict())) as restorer:
        if arguments.scenes:
            _weather_tables([frame.rgb for frame in read_frames(arguments.scenes)], restorer)
        if arguments.aerial:
            _target_table([frame.rgb for frame in read_frames(arguments.aerial)], restorer)
        if arguments.clips:
            header = ["clip", "frames", "untouched", "labels", "flicker", "allowed", "steps over"]
            print(table(header, [_clip_row(path, restorer) for path in arguments.clips]))


if __name__ == "__main__":
    main()
