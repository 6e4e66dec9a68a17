"""Bring the tensors of a weights file of an earlier format up to date."""

import torch
from torch import Tensor, nn

from ros_weather_restore.networks.classifier import Classifier
from ros_weather_restore.networks.stream import StreamRemovers
from ros_weather_restore.result import PARTICLES

BACKBONE = "encoder.backbone."
# For haze, rain and snow. Format 1 holds none, and every such classifier flies with these.
FORMAT_1_THRESHOLDS = (1.5, -1.0, -0.5)


def from_format_1(module: nn.Module, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return what makes `module` compute exactly what the file's network does."""
    if not isinstance(module, Classifier):
        return tensors
    state = module.state_dict()
    # Format 1 numbers the backbone's layers, which come in the same order as the named ones.
    numbered = sorted(_layers(tensors), key=lambda name: [int(n) for n in name.split(".")[2:]])
    names = dict(zip(numbered, _layers(state), strict=True))
    migrated = {"thresholds": torch.tensor(FORMAT_1_THRESHOLDS)}
    for key, value in tensors.items():
        layer, _, parameter = key.rpartition(".")
        migrated[f"{names.get(layer, layer)}.{parameter}"] = value
    # It has no branch for level and contrast, which at zero adds nothing.
    branch = ("encoder.levels.", "encoder.project_levels.")
    return migrated | {k: torch.zeros_like(v) for k, v in state.items() if k.startswith(branch)}


def from_format_2(module: nn.Module, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Format 2 has one stream network, which then serves both rain and snow."""
    if not isinstance(module, StreamRemovers):
        return tensors
    return {f"{kind}.{key}": value for kind in PARTICLES for key, value in tensors.items()}


def _layers(tensors: dict[str, Tensor]) -> list[str]:
    return list(dict.fromkeys(k.rpartition(".")[0] for k in tensors if k.startswith(BACKBONE)))
