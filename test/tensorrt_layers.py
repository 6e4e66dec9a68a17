"""Evaluate a TensorRT network definition in torch, layer by layer, as TensorRT documents each.

This shows what torch-tensorrt's converters asked for. It says nothing of TensorRT's own kernels.
"""

from graphlib import TopologicalSorter

import numpy as np
import tensorrt_rtx as trt
import torch
from torch.nn import functional as F

DTYPES = {"FLOAT": torch.float32, "HALF": torch.float16, "BOOL": torch.bool}
DTYPES |= {"INT32": torch.int32, "INT64": torch.int64}
ELEMENTWISE = {"SUM": torch.add, "PROD": torch.mul, "SUB": torch.sub, "DIV": torch.div}
ELEMENTWISE |= {"MAX": torch.maximum, "MIN": torch.minimum, "OR": torch.logical_or}
ELEMENTWISE |= {"EQUAL": torch.eq, "GREATER": torch.gt, "LESS": torch.lt}
ELEMENTWISE |= {"FLOOR_DIV": torch.floor_divide, "POW": torch.pow}
REDUCE = {"SUM": torch.sum, "AVG": torch.mean, "MAX": torch.amax, "MIN": torch.amin}


def _weights(values):
    return torch.from_numpy(np.array(values))


def _axes(mask):
    return [axis for axis in range(8) if mask >> axis & 1]


def _convolution(layer, x):
    bias = _weights(layer.bias).float()
    groups, side = layer.num_groups, tuple(layer.kernel_size_nd)
    forward = layer.type.name == "CONVOLUTION"
    first = layer.num_output_maps if forward else x.shape[1]
    return (F.conv2d if forward else F.conv_transpose2d)(
        x,
        _weights(layer.kernel).float().reshape(first, -1, *side),
        bias if bias.numel() else None,
        stride=tuple(layer.stride_nd),
        padding=tuple(layer.padding_nd),
        dilation=tuple(layer.dilation_nd),
        groups=groups,
    )


def _pooling(layer, x):
    window = tuple(layer.window_size_nd), tuple(layer.stride_nd), tuple(layer.padding_nd)
    if layer.type.name == "MAX":
        return F.max_pool2d(x, *window)
    return F.avg_pool2d(x, *window, count_include_pad=not layer.average_count_excludes_padding)


def _activation(layer, x):
    if layer.type.name == "LEAKY_RELU":
        return F.leaky_relu(x, layer.alpha)
    return getattr(torch, layer.type.name.lower())(x)


def _shuffle(layer, x, shape=None):
    x = x.permute([layer.first_transpose[axis] for axis in range(x.ndim)])
    sides = layer.reshape_dims if shape is None else shape.tolist()
    if sides is not None:  # A zero keeps that side.
        x = x.reshape([side or x.shape[axis] for axis, side in enumerate(sides)])
    return x.permute([layer.second_transpose[axis] for axis in range(x.ndim)])


def _slice(layer, x, *given):
    start, shape, stride = (
        getattr(layer, name) if value is None else value.tolist()
        for name, value in zip(
            ("start", "shape", "stride"), (*given, None, None, None), strict=False
        )
    )
    for axis, length in enumerate(x.shape):
        places = start[axis] + stride[axis] * torch.arange(shape[axis])
        x = x.index_select(
            axis, places.clamp(0, length - 1) if layer.mode.name == "CLAMP" else places
        )
    return x


def _resize(layer, x):
    modes = {("NEAREST", "ASYMMETRIC"): "nearest", ("LINEAR", "HALF_PIXEL"): "bilinear"}
    mode = modes[layer.resize_mode.name, layer.coordinate_transformation.name]
    return F.interpolate(x, tuple(layer.get_output(0).shape)[2:], mode=mode)


def _grid_sample(layer, x, grid):
    assert layer.sample_mode.name == "CLAMP"
    mode = {"LINEAR": "bilinear", "CUBIC": "bicubic"}[layer.interpolation_mode.name]
    return F.grid_sample(x, grid, mode, padding_mode="border", align_corners=layer.align_corners)


def _gather(layer, x, places):
    if layer.mode.name == "ELEMENT":
        return x.gather(layer.axis, places.long())
    return x[(slice(None),) * layer.axis + (places.long(),)]


def _product(layer, a, b):
    turns = {"NONE": lambda x: x, "TRANSPOSE": lambda x: x.mT}
    return turns[layer.op0.name](a) @ turns[layer.op1.name](b)


def _top(layer, x):
    return tuple(x.topk(layer.k, *_axes(layer.axes), largest=layer.op.name == "MAX"))


LAYERS = {
    "Activation": _activation,
    "Cast": lambda _, x: x,
    "Concatenation": lambda layer, *xs: torch.cat(xs, layer.axis),
    "Constant": lambda layer: _weights(layer.weights).reshape(tuple(layer.shape)),
    "Convolution": _convolution,
    "Deconvolution": _convolution,
    "ElementWise": lambda layer, a, b: ELEMENTWISE[layer.op.name](a, b),
    "Gather": _gather,
    "GridSample": _grid_sample,
    "Identity": lambda _, x: x,
    "MatrixMultiply": _product,
    "Pooling": _pooling,
    "Reduce": lambda layer, x: REDUCE[layer.op.name](x, _axes(layer.axes), layer.keep_dims),
    "Resize": _resize,
    "Select": lambda _, *xs: torch.where(*xs),
    "Shape": lambda _, x: torch.tensor(x.shape),
    "Shuffle": _shuffle,
    "Slice": _slice,
    "SoftMax": lambda layer, x: x.softmax(*_axes(layer.axes)),
    "TopK": _top,
    "Unary": lambda layer, x: getattr(torch, layer.op.name.lower())(x),
    "Unsqueeze": lambda _, x, axis: x.unsqueeze(int(axis)),
}
KINDS = {kind.upper(): kind for kind in LAYERS}


def evaluate(network, inputs):
    """Return the one output. Each layer works in float32, and its result is rounded to its type."""
    ports = [network.get_input(index) for index in range(network.num_inputs)]
    values = {}
    for port, given in zip(ports, inputs, strict=True):
        assert (tuple(port.shape), DTYPES[port.dtype.name]) == (given.shape, given.dtype)
        values[port.name] = given
    for layer in _in_order(network):
        kind = KINDS[layer.type.name.replace("_", "")]
        layer.__class__ = getattr(trt, f"I{kind}Layer")
        sources = [each and values[each.name] for each in _inputs(layer)]
        widened = [x.float() if x is not None and x.is_floating_point() else x for x in sources]
        results = LAYERS[kind](layer, *widened)
        results = results if isinstance(results, tuple) else [results]
        for port, result in zip(_outputs(layer), results, strict=True):
            values[port.name] = result.to(DTYPES[port.dtype.name])
    assert network.num_outputs == 1
    return values[network.get_output(0).name]


def _inputs(layer):
    return [layer.get_input(index) for index in range(layer.num_inputs)]


def _outputs(layer):
    return [layer.get_output(index) for index in range(layer.num_outputs)]


def _in_order(network):
    """Return the layers with each after those that feed it; converters add some before."""
    layers = [network.get_layer(index) for index in range(network.num_layers)]
    makers = {port.name: index for index, layer in enumerate(layers) for port in _outputs(layer)}
    needs = {
        index: [makers[port.name] for port in _inputs(layer) if port and port.name in makers]
        for index, layer in enumerate(layers)
    }
    return [layers[index] for index in TopologicalSorter(needs).static_order()]
