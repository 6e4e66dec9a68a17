"""The reference detector: DETR with a ResNet-50, trained on COCO (Carion et al., 2020)."""

import importlib
import re
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn

from ros_weather_restore.evaluation.detection.detectors import DETR, Detection, DetectorError
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.system.extras import needs

SHORT_SIDE = 480
LONG_SIDE = 1333  # DETR's own limit.

# The checkpoint names its backbone as timm does, and timm needs torchvision, which often does not
# match the installed torch. These rename it to the same ResNet in transformers itself.
RENAMES: list[tuple[str, Any]] = [
    (r"model\.conv1\.", "model.embedder.embedder.convolution."),
    (r"model\.bn1\.", "model.embedder.embedder.normalization."),
    (r"model\.layer(\d)\.", lambda match: f"model.encoder.stages.{int(match[1]) - 1}.layers."),
    (r"\.conv(\d)\.", lambda match: f".layer.{int(match[1]) - 1}.convolution."),
    (r"\.bn(\d)\.", lambda match: f".layer.{int(match[1]) - 1}.normalization."),
    (r"\.downsample\.0\.", ".shortcut.convolution."),
    (r"\.downsample\.1\.", ".shortcut.normalization."),
]


class Detr:
    """Returns each of the hundred queries as its likeliest class. Loads on first need."""

    identity = f"{DETR} {SHORT_SIDE} {LONG_SIDE}"

    @torch.inference_mode()
    def __call__(self, rgb: Pixels) -> list[Detection]:
        inputs = self._processor(Image.fromarray(rgb), return_tensors="pt")
        output = self._model(pixel_values=inputs["pixel_values"].to(self._model.device))
        (found,) = self._processor.post_process_object_detection(output, 0, [rgb.shape[:2]])
        boxes, scores, labels = (found[key].tolist() for key in ("boxes", "scores", "labels"))
        names = self._model.config.id2label
        return [
            Detection(tuple(box), score, names[label])
            for box, score, label in zip(boxes, scores, labels, strict=True)
        ]

    @property
    def network(self) -> nn.Module:
        """The model behind its normalisation."""
        return _Normalised(self._model, self._processor.image_mean, self._processor.image_std)

    @cached_property
    def _processor(self) -> Any:
        # Pillow's form of the processor, since the default one needs torchvision.
        size = {"shortest_edge": SHORT_SIDE, "longest_edge": LONG_SIDE}
        return _transformers().DetrImageProcessorPil(size=size)

    @cached_property
    def _model(self) -> Any:
        transformers = _transformers()
        from huggingface_hub import hf_hub_download  # transformers brings it.

        try:
            weights = load_file(hf_hub_download(DETR, "model.safetensors"))
            settings, _ = transformers.DetrConfig.get_config_dict(DETR)
        except OSError as error:
            raise DetectorError(
                f"{DETR} is not cached and cannot be downloaded: {error}"
            ) from error
        del settings["backbone"]
        backbone = transformers.ResNetConfig(out_indices=[1, 2, 3, 4])
        transformers.logging.disable_progress_bar()
        model, report = transformers.DetrForObjectDetection.from_pretrained(
            None,
            config=transformers.DetrConfig(**settings, backbone_config=backbone),
            state_dict={
                _renamed(key): value for key, value in weights.items() if "num_batches" not in key
            },
            output_loading_info=True,
        )
        if report["missing_keys"]:
            raise DetectorError(
                f"{DETR} does not fit transformers {transformers.__version__}: it lacks "
                f"{min(report['missing_keys'])}."
            )
        device = "cuda" if torch.cuda.is_available() else "cpu"
        return model.eval().to(device, memory_format=torch.channels_last)


class _Normalised(nn.Module):
    def __init__(self, model: nn.Module, mean: list[float], deviation: list[float]) -> None:
        super().__init__()
        self.model, self._statistics = model, (mean, deviation)

    def forward(self, rgb: Tensor) -> Any:
        mean, deviation = rgb.new_tensor(self._statistics)[..., None, None]
        return self.model(pixel_values=(rgb - mean) / deviation)


def _transformers() -> Any:
    with needs("evaluation"):
        return importlib.import_module("transformers")


def _renamed(key: str) -> str:
    for pattern, replacement in RENAMES:
        key = re.sub(pattern, replacement, key)
    return key
