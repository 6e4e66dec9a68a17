"""Weights files: safetensors with a format version, a checksum and their origin."""

import hashlib
import json
from pathlib import Path
from typing import TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialise
from torch import Tensor, nn

from ros_weather_restore.errors import WeightsError
from ros_weather_restore.networks.migration import from_format_1, from_format_2
from ros_weather_restore.networks.quantisation import dequantised, quantised
from ros_weather_restore.system.paths import shipped, write_whole

FORMAT_VERSION = "3"
READABLE_VERSIONS = ("1", "2", FORMAT_VERSION)
Module = TypeVar("Module", bound=nn.Module)


def digest(tensors: dict[str, Tensor]) -> str:
    """Return the SHA-256 of the tensors' names and values."""
    checksum = hashlib.sha256()
    for name in sorted(tensors):
        checksum.update(name.encode())
        checksum.update(tensors[name].detach().cpu().flatten().view(torch.uint8).numpy().tobytes())
    return checksum.hexdigest()


def file_in(folder: Path, name: str) -> Path:
    """Return where `folder` keeps the named network."""
    return folder / f"{name}.safetensors"


def locate(name: str, models: str = "") -> Path:
    """Return the user's file of this name if `models` holds one, else the shipped file."""
    if models:
        folder = Path(models).expanduser()
        if not any(folder.glob("*.safetensors")):
            raise WeightsError(
                f"models: {folder} is not a folder with .safetensors files. "
                "Name the output of `weather-restore train` or `adapt`, or leave it empty."
            )
        if file_in(folder, name).exists():
            return file_in(folder, name)
    return file_in(shipped("models"), name)


def copy_missing(models: str, folder: Path) -> None:
    """Complete `folder` from the user's own weights, or shipped ones would stand in for them."""
    for own in Path(models).expanduser().glob("*.safetensors") if models else ():
        if not (folder / own.name).exists():
            write_whole(folder / own.name, own.read_bytes())


def load(module: Module, name: str, models: str = "") -> Module:
    """Fill `module` with the named weights, and return it ready for inference."""
    path = locate(name, models)
    way_out = "Reinstall the package, or make the file again with `weather-restore train`."
    try:
        with safe_open(path, "pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            tensors = {key: file.get_tensor(key) for key in names}
    except (OSError, SafetensorError) as error:
        raise WeightsError(f"{path} is missing or damaged ({error}). {way_out}") from error
    version = metadata.get("format_version")
    if version not in READABLE_VERSIONS:
        raise WeightsError(
            f"{path} has format version {version}, and this release reads "
            f"{', '.join(READABLE_VERSIONS)}. Use the release that wrote it, or a later one."
        )
    if metadata.get("sha256") != digest(tensors):
        raise WeightsError(f"{path} is damaged: its checksum does not match. {way_out}")
    try:
        tensors = dequantised(tensors)
        if version == "1":
            tensors = from_format_1(module, tensors)
        elif version == "2":
            tensors = from_format_2(module, tensors)
        module.load_state_dict(tensors)
    except (KeyError, RuntimeError, ValueError) as error:
        raise WeightsError(f"{path} holds another network than {name}. {way_out}") from error
    return module.eval().requires_grad_(False)


def record(name: str, models: str = "") -> dict[str, str]:
    """Return what the named weights say of themselves: `format_version`, `sha256` and `origin`."""
    with safe_open(locate(name, models), "pt") as file:
        return file.metadata()


def is_own(name: str, models: str) -> bool:
    """Return whether the user's folder replaces the named weights."""
    return locate(name, models) != locate(name)


def save(module: nn.Module, path: Path, origin: dict[str, object]) -> None:
    """Write the module's weights; `origin` records how they were trained."""
    tensors = {
        key: (value.half() if isinstance(value, nn.Parameter) else value)
        .detach()
        .cpu()
        .contiguous()
        for key, value in module.state_dict(keep_vars=True).items()
    }
    tensors = quantised(tensors)
    metadata = {
        "format_version": FORMAT_VERSION,
        "sha256": digest(tensors),
        "origin": json.dumps(origin),
    }
    write_whole(path, serialise(tensors, metadata))
