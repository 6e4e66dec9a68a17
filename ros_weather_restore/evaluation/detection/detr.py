"""The reference detector: DETR with a ResNet-50, trained on COCO (Carion et al., 2020)."""

import hashlib
import importlib
import json
import re
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file

from ros_weather_restore.evaluation.detection.detectors import DETR, Detection, DetectorError
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.system.extras import needs
from ros_weather_restore.system.paths import cache_folder, write_whole

SHORT_SIDE = 480
LONG_SIDE = 1333
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)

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

    def __init__(self, *, remember: bool = False) -> None:
        self._remember = remember

    def __call__(self, rgb: Pixels) -> list[Detection]:
        if not self._remember:
            return self._detect(rgb)
        key = hashlib.sha256(f"{DETR} {SHORT_SIDE} {rgb.shape}".encode() + rgb.tobytes())
        file = cache_folder() / "detections" / f"{key.hexdigest()}.json"
        if not file.is_file():
            rows = [(each.box, each.score, each.label) for each in self._detect(rgb)]
            write_whole(file, json.dumps(rows).encode())
        return [Detection(tuple(box), *rest) for box, *rest in json.loads(file.read_text())]

    @torch.inference_mode()
    def _detect(self, rgb: Pixels) -> list[Detection]:
        height, width = rgb.shape[:2]
        scale = min(SHORT_SIDE / min(height, width), LONG_SIDE / max(height, width))
        size = max(1, round(width * scale)), max(1, round(height * scale))
        small = np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.BILINEAR))
        batch = torch.from_numpy((small / np.float32(255) - MEAN) / DEVIATION)[None]
        output = self._model(pixel_values=batch.permute(0, 3, 1, 2).to(self._model.device))

        scores, labels = output.logits[0].softmax(1)[:, :-1].max(1)
        centres, sizes = output.pred_boxes[0].cpu().split(2, dim=1)
        corners = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=1)
        boxes = corners * torch.tensor([width, height, width, height])
        names = self._model.config.id2label
        return [
            Detection(tuple(box), score, names[label])
            for box, score, label in zip(
                boxes.tolist(), scores.tolist(), labels.tolist(), strict=True
            )
        ]

    @cached_property
    def _model(self) -> Any:
        with needs("evaluation"):
            transformers: Any = importlib.import_module("transformers")
            from huggingface_hub import hf_hub_download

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


def _renamed(key: str) -> str:
    for pattern, replacement in RENAMES:
        key = re.sub(pattern, replacement, key)
    return key
