"""Time the CPU backend, and renew the chart and the table of docs/benchmarks.md.

python benchmarks/speed.py                      # on a quiet machine; also writes speed.csv
python benchmarks/speed.py --without-4k         # the same, sooner
python benchmarks/speed.py --redraw             # from speed.csv, without timing
python benchmarks/speed.py --against CHECKOUT   # time that code, and compare it with speed.csv
"""

import argparse
import csv
import os
import re
import subprocess
import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter

from ros_weather_restore.cli.bench import YARDSTICK
from ros_weather_restore.evaluation.tables import table

Rows = dict[tuple[str, str, str], dict[str, str]]
"""The rows of `weather-restore bench`, by their size, what and through."""

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "benchmarks/speed.csv"
PAGE, CHART = ROOT / "docs/benchmarks.md", ROOT / "docs/speed.png"
SIZES = {"640x480": "480p", "1280x720": "720p", "1920x1080": "1080p", "3840x2160": "4K"}
TABLE_SIZE = "1280x720"
OURS = ("clear", "haze", "rain + veil, fast", "rain + veil, quality")
PEERS = (YARDSTICK, ("dark channel", "its stage"), ("CLAHE", "its stage"))


def measure(checkout: Path, sizes: list[str]) -> Rows:
    """Run the checkout's own `bench`. A row that several runs have counts the first time."""
    rows: Rows = {}
    others = " ".join(size for size in sizes if size != TABLE_SIZE)
    for options in (
        f"--size {TABLE_SIZE} --weather clear haze rain --tier fast",
        f"--size {others} --weather clear haze rain --tier fast --through python",
        f"--size {TABLE_SIZE} --weather rain --tier quality --through python",
    ):
        print(f"bench {options}", flush=True)
        command = f"-m ros_weather_restore bench --backend cpu --seconds 1.5 {options}"
        environment = {**os.environ, "PYTHONPATH": str(checkout)}
        printed = subprocess.check_output(
            [sys.executable, *command.split()], cwd=checkout, env=environment, text=True
        )
        lines = [line for line in printed.splitlines() if line.startswith("|")]
        header, _, *body = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
        for cells in body:
            row = dict(zip(header, cells, strict=True))
            del row["x AOD-Net"]  # Each run has its own. The table uses the one that is kept.
            rows.setdefault(_key(row), row)
    return rows


def _key(row: dict[str, str]) -> tuple[str, str, str]:
    return row["size"], row["what"], row["through"]


def _median(rows: Rows, *key: str) -> float:
    return float(rows[key]["median ms"])


def draw_chart(rows: Rows) -> None:
    """Plot the time of a frame against its size."""
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    lines = [(what, "python", "o-") for what in OURS[:3]]
    lines += [(what, through, ".:") for what, through in PEERS]
    sizes = [size for size in SIZES if (size, *YARDSTICK) in rows]
    for what, through, style in lines:
        times = [_median(rows, size, what, through) for size in sizes]
        label = what if through == "python" else f"{what} ({through})"
        axes.plot([SIZES[size] for size in sizes], times, style, label=label)
    axes.axhline(1000 / 30, color="grey", linewidth=1, label="30 Hz")
    axes.set(yscale="log", ylabel="median ms a frame")
    axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.grid(alpha=0.3, which="both", axis="y")
    figure.legend(loc="outside right center")
    figure.savefig(CHART, dpi=100)


def write_table(rows: Rows) -> None:
    """Replace the table between the page's two marks."""

    def cell(what: str, through: str, column: str = "median ms") -> str:
        row = rows.get((TABLE_SIZE, what, through))
        return f"{float(row[column]):.1f}" if row else ""

    body = []
    for what, through in [*((what, "python") for what in OURS), *PEERS]:
        speed = _median(rows, TABLE_SIZE, *YARDSTICK) / _median(rows, TABLE_SIZE, what, through)
        name = what if through == "python" else f"{what} ({through})"
        times = [cell(what, through), cell(what, through, "p99 ms"), f"{speed:.1f}"]
        peak = rows[TABLE_SIZE, what, through]["peak MB"]
        body.append([name, *times, cell(what, "node"), cell(what, "run"), peak])
    header = ["720p", "Median ms", "p99 ms", "x AOD-Net", "Node, ms", "`run`, ms", "Peak MB"]
    marked = f"<!-- speed.py -->\n{table(header, body)}\n<!-- end -->"
    PAGE.write_text(re.sub("(?s)<!-- speed.py -->.*?<!-- end -->", marked, PAGE.read_text()))


def comparison(ours: Rows, theirs: Rows) -> str:
    """Return each row's medians, and by how much ours is slower."""
    body = []
    for key in filter(theirs.__contains__, ours):
        before, after = _median(theirs, *key), _median(ours, *key)
        body.append([*key, f"{before:.2f}", f"{after:.2f}", f"{after / before - 1:+.1%}"])
    return table(["size", "what", "through", "theirs, ms", "ours, ms", "change"], body)


def main() -> None:
    """Do what the options say."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--redraw", action="store_true", help="use speed.csv, and time nothing")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="other code to time")
    parser.add_argument("--without-4k", action="store_true", help="leave out the slowest size")
    arguments = parser.parse_args()
    sizes = [size for size, name in SIZES.items() if not (arguments.without_4k and name == "4K")]
    if not arguments.redraw and not arguments.against:
        measured = list(measure(ROOT, sizes).values())
        with RESULTS.open("w") as file:
            writer = csv.DictWriter(file, measured[0], lineterminator="\n")
            writer.writeheader()
            writer.writerows(measured)
    rows = {_key(row): row for row in csv.DictReader(RESULTS.read_text().splitlines())}
    if arguments.against:
        print(comparison(rows, measure(arguments.against.resolve(), sizes)))
    else:
        draw_chart(rows)
        write_table(rows)


if __name__ == "__main__":
    main()
