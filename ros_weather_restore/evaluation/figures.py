"""A comparison's contact sheet, and its plot of quality against speed."""

import math
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from ros_weather_restore.evaluation.comparison import Comparison, Row
from ros_weather_restore.evaluation.detection.trials import UNTOUCHED
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.system.extras import needs

with needs("evaluation"):
    from matplotlib.figure import Figure
    from matplotlib.ticker import FormatStrFormatter

FOG_DENSITY = "fog density"
SHEET_WIDTH = 2048
GAP, CAPTION, HEADING = 6, 26, 44
LABEL_PLACES = (((6, -3), "left"), ((-6, -3), "right"), ((0, 7), "center"), ((0, -14), "center"))


def contact_sheet(comparison: Comparison, path: Path) -> None:
    """Write a grid of captioned tiles for each picture shown, one under the other."""
    grids = [_grid(name, tiles) for name, tiles in comparison.tiles.items()]
    size = max(grid.width for grid in grids), sum(grid.height for grid in grids)
    sheet, top = Image.new("RGB", size, "white"), 0
    for grid in grids:
        sheet.paste(grid, (0, top))
        top += grid.height
    sheet.save(path, "PNG", compress_level=3)


def _grid(heading: str, tiles: list[tuple[str, Pixels]]) -> Image.Image:
    font = ImageFont.load_default(18)
    height, width, _ = tiles[0][1].shape
    across = GAP + max(width, *(math.ceil(font.getlength(caption)) for caption, _ in tiles))
    down = GAP + CAPTION + height
    rows = math.ceil(len(tiles) / max(1, SHEET_WIDTH // across))
    columns = math.ceil(len(tiles) / rows)
    grid = Image.new("RGB", (GAP + columns * across, HEADING + rows * down), "white")
    draw = ImageDraw.Draw(grid)
    draw.text((GAP, 12), heading, "black", ImageFont.load_default(24))
    for index, (caption, pixels) in enumerate(tiles):
        x, y = GAP + index % columns * across, HEADING + index // columns * down
        draw.text((x, y + 2), caption, "black", font)
        grid.paste(Image.fromarray(pixels), (x, y + CAPTION))
    return grid


def quality_against_speed(comparison: Comparison, path: Path) -> None:
    """Plot AP, or else PSNR, or else fog density, against time. Up and left is better."""
    figure = Figure(figsize=(9, 6), layout="constrained")
    axes = figure.subplots()
    untouched = comparison.rows[UNTOUCHED]
    measure, level = _quality(untouched)
    axes.axhline(level, color="grey", linestyle="--", label=UNTOUCHED)
    labels = []
    for name, row in comparison.rows.items():
        if row.milliseconds is not None:
            point = row.milliseconds, _quality(row)[1]
            axes.plot(*point, "o", color="tab:red" if name.startswith("default") else "tab:blue")
            labels.append(
                axes.annotate(name, point, (6, -3), textcoords="offset points", parse_math=False)
            )
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.margins(0.15, 0.08)
    axes.set_xlabel("ms a frame at {}x{} on {}".format(*comparison.timed_size, comparison.backend))
    axes.set_ylabel(measure)
    axes.yaxis.set_inverted(measure == FOG_DENSITY)
    axes.grid(alpha=0.3, which="both")
    axes.legend()

    figure.draw_without_rendering()
    taken = [dot.get_window_extent() for dot in axes.lines[1:]]
    for label in labels:
        for offset, side in LABEL_PLACES:
            label.set(position=offset, horizontalalignment=side)
            if not label.get_window_extent().count_overlaps(taken):
                break
        taken.append(label.get_window_extent().padded(2))
    figure.savefig(path, format="png", dpi=120)


def _quality(row: Row) -> tuple[str, float]:
    if row.detection:
        return "AP", row.detection.ap
    if row.fidelity:
        return "PSNR, dB", row.fidelity.psnr
    return FOG_DENSITY, row.fog_density
