"""Run our compiler through torch-tensorrt's own Python, with TensorRT-RTX as the builder.

    python tensorrt_rehearsal.py WHEEL TENSORRT_VERSION WIDTHxHEIGHT GRAPH... > report.json

TensorRT-RTX has TensorRT's interface and builds without a GPU. The decompositions, converters and
engines are real; all that is made up is in `stand_in`, which is why this takes its own process.
"""

import contextlib
import importlib.machinery
import importlib.util
import inspect
import json
import sys
import tempfile
import traceback
import zipfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import tensorrt_rtx
import torch
from tensorrt_graphs import REAL, difference, graph, picture
from tensorrt_layers import evaluate

from ros_weather_restore.backends.gpu.tensorrt_compiler import TensorRtCompiler, engine_inputs
from ros_weather_restore.errors import BackendError

BUILD = tensorrt_rtx.Builder.build_serialized_network


class NoConverter(torch.nn.Module):
    def forward(self, frame):
        return frame.float().median(0).values


class BadLayer(torch.nn.Module):
    """It has a converter, but the window is larger than TensorRT allows."""

    def forward(self, frame):
        return torch.nn.functional.avg_pool2d(frame.float().reshape(1, 1, 1, -1), (1, 200_000))


class UnevenPooling(torch.nn.Module):
    """torch-tensorrt 2.8 converts this without complaint, into something else."""

    def forward(self, frame):
        picture = frame.float().permute(2, 0, 1)[None, :, :240, :320]
        return torch.nn.functional.adaptive_avg_pool2d(picture, (70, 90))


BAD = {"no_converter": NoConverter, "bad_layer": BadLayer, "uneven_pooling": UnevenPooling}


def stand_in(folder, version):
    """Give TensorRT-RTX the name and version of TensorRT, and answer questions about the GPU."""
    spec = importlib.machinery.ModuleSpec("tensorrt", None, is_package=True)
    tensorrt = sys.modules["tensorrt"] = importlib.util.module_from_spec(spec)
    vars(tensorrt).update({k: v for k, v in vars(tensorrt_rtx).items() if not k.startswith("__")})
    tensorrt.__file__, tensorrt.__version__ = tensorrt_rtx.__file__, version
    (record := folder / f"tensorrt-{version}.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: tensorrt\nVersion: {version}\n")
    tensorrt.tensorrt = tensorrt
    tensorrt.IAlgorithmSelector = torch._C._CudaDeviceProperties = object  # only in annotations
    tensorrt.ITensor.dtype = property(tensorrt.ITensor.dtype.fget, _confirm_type)
    tensorrt.Builder.build_engine_with_config = _build_unloaded
    tensorrt.Runtime.deserialize_cuda_engine = lambda _, plan: _unloaded(plan)
    torch.cuda.current_device = lambda: 0
    torch.cuda.get_device_capability = lambda *_: (8, 7)
    torch.cuda.mem_get_info = lambda *_: (8 << 30, 8 << 30)


def _confirm_type(tensor, dtype):
    """Stand in for a setter that can change nothing in a strongly typed network."""
    assert tensor.dtype == dtype


def _build_unloaded(builder, network, config):
    """Build for real, but leave out loading the engine, which takes a GPU."""
    return _unloaded(builder.build_serialized_network(network, config))


def _unloaded(plan):
    return plan and SimpleNamespace(serialize=lambda: plan, get_aliased_input_tensor=lambda _: None)


def rehearse(name, rgb):
    """Build the named graph, and report what TensorRT was given and what it made."""
    module, inputs = (BAD[name](), [torch.from_numpy(rgb)]) if name in BAD else graph(name, rgb)
    dynamo, report = importlib.import_module("torch_tensorrt.dynamo"), {}
    convert = dynamo.convert_exported_program_to_serialized_trt_engine

    def watch(builder, network, config):
        if plan := BUILD(builder, network, config):
            layers = map(network.get_layer, range(network.num_layers))
            types = {x.get_output(0).dtype.name for x in layers if x.type.name == "CONVOLUTION"}
            report["convolutions"] = sorted(types)
            report["tf32"] = config.get_flag(tensorrt_rtx.BuilderFlag.TF32)
            try:
                output = evaluate(network, engine_inputs(inputs))
                report["difference"] = difference(module, inputs, output)
            except Exception:  # Raised from here, it would pass for a refusal by TensorRT.
                report["not_evaluated"] = traceback.format_exc()
        return plan

    with (
        patch.object(tensorrt_rtx.Builder, "build_serialized_network", watch),
        patch.object(dynamo, convert.__name__, wraps=convert) as call,
    ):
        try:
            report["bytes"] = len(TensorRtCompiler("", "").build(module, inputs, any_size=False))
        except BackendError as error:
            report["refused"] = str(error)
    # torch-tensorrt takes any keyword, and says nothing of one that it does not know.
    report["ignored"] = sorted({*call.call_args.kwargs} - {*inspect.signature(convert).parameters})
    return report


def main(wheel, version, size, *names):
    torch.set_num_threads(1)
    rgb = picture(REAL[0], *map(int, size.split("x")))
    with (
        tempfile.TemporaryDirectory() as folder,
        zipfile.ZipFile(wheel) as archive,
        contextlib.redirect_stdout(sys.stderr),
    ):
        # Without its C++ libraries, which need a driver, torch-tensorrt is pure Python.
        # Its records tell it whether it is torch-tensorrt-rtx.
        kept = [each for each in archive.namelist() if each.endswith(".py") or "dist-info/" in each]
        archive.extractall(folder, kept)
        stand_in(Path(folder), version)
        sys.path.insert(0, folder)
        reports = {name: rehearse(name, rgb) for name in names}
    print(json.dumps(reports))


if __name__ == "__main__":
    main(*sys.argv[1:])
