"""The fast ParticleRemover's layers for the CPU, each over parts `first` to `end` of its work.

Features are (H, W, C), with C a multiple of LANES. A layer's weights are (outputs / LANES,
inputs + 1, LANES), with the bias last. The 3x3 convolutions are Winograd's F(4x4, 3x3) (Lavin and
Gray, 2016), which needs a quarter of the products.
"""

from typing import Any

import numpy as np

from ros_weather_restore.backends.cpu.jit import Floats, f32, inlined, kernel
from ros_weather_restore.backends.cpu.lanes import LANES, broadcast, load, store
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.networks.particles import TIERS

BLOCK = TIERS["fast"][0]
RUN = 3 * BLOCK  # The values in one row of a block.
# A tile of TILE by TILE outputs reads SPAN by SPAN inputs. This many tiles stay in the cache.
TILE, SPAN, TILES_AT_ONCE = 4, 6, 12


@inlined
def _multiply(rows: Floats, count: int, weights: Floats, products: Floats) -> None:
    """Apply a layer to the first `count` rows, six at a time: their sums fill the registers."""
    depth, last = rows.shape[1], count - 1
    for a in range(0, count, 6):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        e, f = min(a + 4, last), min(a + 5, last)
        for group in range(len(weights)):
            sa = sb = sc = sd = se = sf = load(weights, (group, depth, 0))
            for k in range(depth):
                w = load(weights, (group, k, 0))
                sa, sb = sa + broadcast(rows[a, k]) * w, sb + broadcast(rows[b, k]) * w
                sc, sd = sc + broadcast(rows[c, k]) * w, sd + broadcast(rows[d, k]) * w
                se, sf = se + broadcast(rows[e, k]) * w, sf + broadcast(rows[f, k]) * w
            store(products, (a, group * LANES), sa)
            store(products, (b, group * LANES), sb)
            store(products, (c, group * LANES), sc)
            store(products, (d, group * LANES), sd)
            store(products, (e, group * LANES), se)
            store(products, (f, group * LANES), sf)


@inlined
def _line(planes: Floats, first: int, step: int, tile: int, c: int) -> Any:
    """Return a row (`step` 1) or a column (`step` SPAN) of one tile."""
    return (
        load(planes, (first, tile, c)),
        load(planes, (first + step, tile, c)),
        load(planes, (first + 2 * step, tile, c)),
        load(planes, (first + 3 * step, tile, c)),
        load(planes, (first + 4 * step, tile, c)),
        load(planes, (first + 5 * step, tile, c)),
    )


@inlined
def _padded(features: Floats, y: int, x: int, c: int) -> Any:
    inside = 0 <= y < features.shape[0] and 0 <= x < features.shape[1]
    return load(features, (y, x, c)) if inside else broadcast(0)


@inlined
def _input_transform(values: Any) -> Any:
    """Apply Winograd's input transform along one axis."""
    d0, d1, d2, d3, d4, d5 = values
    two, four = broadcast(2), broadcast(4)
    a, b, c, e = d4 - four * d2, d3 - four * d1, d4 - d2, d3 - d1
    return c + four * (d0 - d2), a + b, a - b, c + two * e, c - two * e, d5 - d3 - four * e


@inlined
def _output_transform(values: Any) -> Any:
    """Apply Winograd's output transform along one axis."""
    m0, m1, m2, m3, m4, m5 = values
    a, b, c, e = m1 + m2, m1 - m2, m3 + m4, m3 - m4
    return m0 + a + c, b + broadcast(2) * e, a + broadcast(4) * c, b + broadcast(8) * e + m5


@inlined
def _tile_in(source: Floats, top: int, left: int, planes: Floats, tile: int) -> None:
    for c in range(0, source.shape[2], LANES):
        for j in range(SPAN):
            column = (
                _padded(source, top - 1, left - 1 + j, c),
                _padded(source, top, left - 1 + j, c),
                _padded(source, top + 1, left - 1 + j, c),
                _padded(source, top + 2, left - 1 + j, c),
                _padded(source, top + 3, left - 1 + j, c),
                _padded(source, top + 4, left - 1 + j, c),
            )
            column = _input_transform(column)
            for i in range(SPAN):
                store(planes, (SPAN * i + j, tile, c), column[i])
        for i in range(SPAN):
            row = _input_transform(_line(planes, SPAN * i, 1, tile, c))
            for j in range(SPAN):
                store(planes, (SPAN * i + j, tile, c), row[j])


@inlined
def _tile_out(planes: Floats, tile: int, target: Floats, top: int, left: int, adds: bool) -> None:
    for c in range(0, target.shape[2], LANES):
        for j in range(SPAN):
            column = _output_transform(_line(planes, j, SPAN, tile, c))
            for i in range(TILE):
                store(planes, (SPAN * i + j, tile, c), column[i])
        for i in range(min(TILE, len(target) - top)):
            row = _output_transform(_line(planes, SPAN * i, 1, tile, c))
            for j in range(TILE):
                if left + j < target.shape[1]:
                    at = (top + i, left + j, c)
                    store(
                        target, at, row[j] + load(target, at) if adds else max(row[j], broadcast(0))
                    )


@kernel
def convolve(
    source: Floats, weights: Floats, target: Floats, adds: bool, first: int, end: int
) -> None:
    """Add a 3x3 convolution to `target`, or else put its ReLU there; over tiles."""
    across = -(-source.shape[1] // TILE)
    planes, products = np.empty((2, SPAN * SPAN, TILES_AT_ONCE, source.shape[2]), f32)
    for start in range(first, end, TILES_AT_ONCE):
        count = min(TILES_AT_ONCE, end - start)
        for tile in range(count):
            y, x = divmod(start + tile, across)
            _tile_in(source, TILE * y, TILE * x, planes, tile)
        for k in range(SPAN * SPAN):
            _multiply(planes[k], count, weights[k], products[k])
        for tile in range(count):
            y, x = divmod(start + tile, across)
            _tile_out(products, tile, target, TILE * y, TILE * x, adds)


@kernel
def downsample(source: Floats, weights: Floats, target: Floats, first: int, end: int) -> None:
    """Convolve 2x2 with a stride of 2; over the target's rows."""
    width, depth = target.shape[1], source.shape[2]
    rows = np.empty((width, 4 * depth), f32)
    for y in range(first, end):
        for x in range(width):
            for k in range(4):
                for c in range(0, depth, LANES):
                    value = load(source, (2 * y + k // 2, 2 * x + k % 2, c))
                    store(rows, (x, k * depth + c), value)
        _multiply(rows, width, weights, target[y])


@kernel
def upsample(source: Floats, weights: Floats, target: Floats, first: int, end: int) -> None:
    """Add a 1x1 convolution, at twice its size, to `target`; over the source's rows."""
    products = np.empty((source.shape[1], target.shape[2]), f32)
    for y in range(first, end):
        _multiply(source[y], len(products), weights, products)
        for row in range(2 * y, 2 * y + 2):
            for x in range(target.shape[1]):
                for c in range(0, target.shape[2], LANES):
                    value = load(target, (row, x, c)) + load(products, (x // 2, c))
                    store(target, (row, x, c), value)


@inlined
def _centre(row: Pixels, line: Floats) -> None:
    for k in range(len(row)):
        line[k] = f32(row[k]) - f32(128)


# Below, a RUN moves as LANES floats. The next one overwrites the surplus, and the last has room.


@kernel
def stem(frame: Pixels, weights: Floats, features: Floats, first: int, end: int) -> None:
    """Apply the stem to a frame of (H, 3 W); over rows of blocks."""
    width = features.shape[1]
    lines = np.zeros((BLOCK, RUN * width + LANES), f32)
    blocks = np.empty((width + 1, BLOCK * RUN), f32)
    for y in range(first, end):
        for row in range(BLOCK):
            _centre(frame[BLOCK * y + row], lines[row])
        for x in range(width):
            for row in range(BLOCK):
                store(blocks, (x, RUN * row), load(lines, (row, RUN * x)))
        _multiply(blocks, width, weights, features[y])


@kernel
def head(
    frame: Pixels, features: Floats, weights: Floats, output: Pixels, first: int, end: int
) -> None:
    """Restore `frame` with a layer that gives a block's gains, then its offsets."""
    width = features.shape[1]
    line, restored = np.zeros(RUN * width + LANES, f32), np.empty(RUN * width + LANES, f32)
    changes = np.zeros((width + 1, 2 * BLOCK * RUN), f32)
    for y in range(first, end):
        _multiply(features[y], width, weights, changes)
        for row in range(BLOCK):
            _centre(frame[BLOCK * y + row], line)
            for x in range(width):
                pixels, gain = load(line, (RUN * x,)), load(changes, (x, RUN * row))
                offset = load(changes, (x, RUN * (BLOCK + row)))
                store(restored, (RUN * x,), pixels + gain * pixels + offset)
            levels = output[BLOCK * y + row]
            for k in range(len(levels)):
                levels[k] = np.int32(max(min(restored[k] + f32(128.5), f32(255)), f32(0)))
