"""YOLO detectors: an ONNX export on OpenVINO, and a checkpoint on the Ultralytics package."""

import ast
import hashlib
import importlib
import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ros_weather_restore.backends.cpu.openvino_compiler import load_openvino
from ros_weather_restore.evaluation.detection.detectors import Detection, DetectorError
from ros_weather_restore.imaging.pixels import Pixels

Array = NDArray[Any]

# Low enough for AP to see the whole precision curve. The rest are YOLOv5's own, in validation.
LEAST_SCORE = 0.01
NMS_IOU = 0.6
MOST_BOXES = 300
PADDING = 114
USUAL_SIDE = 640
FINEST_STRIDE = 8
V5_ANCHORS = 3
TASKS_WITH_UPRIGHT_BOXES = ("detect", "segment", "pose")

COCO_NAMES = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,"
    "backpack,umbrella,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,"
    "baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,cup,fork,knife,spoon,"
    "bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,"
    "oven,toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
)


class OnnxYolo:
    """An export of YOLOv5, of YOLOv8 or later, or with its NMS inside. It runs in float32."""

    def __init__(self, path: Path) -> None:
        self._path = path
        content = path.read_bytes()
        self.identity = f"{hashlib.sha256(content).hexdigest()} {LEAST_SCORE} {NMS_IOU}"
        _, core = load_openvino()
        try:
            model = core.read_model(path)
            self._model = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        except RuntimeError as error:
            reason = str(error).strip().splitlines()[-1]
            raise DetectorError(f"{path} is not an ONNX model that can run: {reason}") from error
        _check_task(path, _metadata(model, "task") or "detect")
        names = _literal(path, model, "names") or {}
        self._names: dict[int, Any] = names if isinstance(names, dict) else dict(enumerate(names))
        self._shape = _input_shape(path, model)

    def __call__(self, rgb: Pixels) -> list[Detection]:
        canvas, scale, corner = _letterbox(rgb, *self._shape[2:])
        batch = np.empty(self._shape, self._model.input(0).element_type.to_dtype())
        batch[:] = canvas.transpose(2, 0, 1) / np.float32(255)
        corners, scores, classes, names = self._decode(self._model(batch)[0].astype(np.float64))
        corners = (corners - np.tile(corner, 2)) / scale
        corners = corners.clip(0, np.tile(rgb.shape[1::-1], 2))
        return [
            Detection(tuple(box), score, str(names.get(number, f"class{number}")))
            for box, score, number in zip(
                corners.tolist(), scores.tolist(), classes.tolist(), strict=True
            )
        ]

    def _decode(self, output: Array) -> tuple[Array, Array, Array, dict[int, Any]]:
        """Return each object's corners on the canvas, score and class, and the classes' names."""
        cells = (self._shape[2] // FINEST_STRIDE) * (self._shape[3] // FINEST_STRIDE)
        height, width = output.shape[1:] if output.ndim == 3 else (0, 0)
        if height >= V5_ANCHORS * cells and width > 5:
            # YOLOv5: a row a candidate, of centre, size, objectness and class scores.
            boxes, class_scores = output[0, :, :4], output[0, :, 4:5] * output[0, :, 5:]
        elif width >= cells and height > 4:
            # YOLOv8 and later: a column a candidate, without objectness.
            boxes, class_scores = output[0, :4].T, output[0, 4:].T
        elif width == 6:
            # Without need of NMS: a row an object, of corners, score and class.
            rows = output[0, output[0, :, 4] >= LEAST_SCORE]
            return rows[:, :4], rows[:, 4], rows[:, 5].astype(int), self._names
        else:
            raise DetectorError(
                f"{self._path} returns {output.shape}, and YOLO returns (1, boxes, 5 + classes), "
                "(1, 4 + classes, boxes) or (1, boxes, 6). Wrap it in a function, and name that "
                "as module:function."
            )
        names = self._names
        if names:  # Mask coefficients or keypoints may follow the classes.
            class_scores = class_scores[:, : len(names)]
        elif class_scores.shape[1] == len(COCO_NAMES.split(",")):
            names = dict(enumerate(COCO_NAMES.split(",")))
        return *_suppress(boxes, class_scores), names


class UltralyticsYolo:
    """A checkpoint, run by the package that made it."""

    def __init__(self, path: Path) -> None:
        # Otherwise the package sends analytics, and installs what it misses.
        os.environ.setdefault("YOLO_OFFLINE", "true")
        os.environ.setdefault("YOLO_AUTOINSTALL", "false")
        try:
            ultralytics = importlib.import_module("ultralytics")
        except ModuleNotFoundError as error:
            raise DetectorError(
                f"{path} needs the Python package {error.name!r}. Run `pip install ultralytics`, "
                "or give the model's ONNX export."
            ) from error
        try:
            self._model = ultralytics.YOLO(str(path.resolve()))
        except Exception as error:
            raise DetectorError(f"Ultralytics cannot load {path}: {error}") from error
        _check_task(path, self._model.task)
        self.network = self._model.model

    def __call__(self, rgb: Pixels) -> list[Detection]:
        bgr = np.ascontiguousarray(rgb[..., ::-1])
        try:
            (found,) = self._model.predict(
                bgr, conf=LEAST_SCORE, iou=NMS_IOU, max_det=MOST_BOXES, verbose=False
            )
        except Exception as error:
            raise DetectorError(f"Ultralytics raised {type(error).__name__}: {error}") from error
        return [
            Detection(tuple(box), score, str(found.names[int(number)]))
            for *box, score, number in found.boxes.data.tolist()
        ]


def _check_task(path: Path, task: str) -> None:
    if task not in TASKS_WITH_UPRIGHT_BOXES:
        raise DetectorError(f"{path} is a model for {task!r}, which gives no upright boxes.")


def _metadata(model: Any, key: str) -> str:
    place = ["framework", key]
    return model.get_rt_info(place).astype(str) if model.has_rt_info(place) else ""


def _literal(path: Path, model: Any, key: str) -> Any:
    """Return metadata that the exporter wrote as a Python list or dict, or None."""
    text = _metadata(model, key)
    try:
        return ast.literal_eval(text or "None")
    except (SyntaxError, ValueError) as error:
        raise DetectorError(f"{path}: its {key} are not a list or a dict: {text!r}") from error


def _input_shape(path: Path, model: Any) -> tuple[int, ...]:
    """Return (N, 3, H, W). Sides that the export leaves open are those that it was made at."""
    sides = list(model.inputs[0].partial_shape)
    if len(model.inputs) != 1 or len(sides) != 4 or sides[1].get_min_length() != 3:
        shapes = " and ".join(str(each.partial_shape) for each in model.inputs)
        raise DetectorError(f"{path} takes {shapes}, and YOLO takes [1,3,height,width].")
    usual = (1, 3, *(_literal(path, model, "imgsz") or (USUAL_SIDE, USUAL_SIDE)))
    return tuple(
        side.get_length() if side.is_static else length
        for side, length in zip(sides, usual, strict=True)
    )


def _letterbox(rgb: Pixels, height: int, width: int) -> tuple[Pixels, float, tuple[int, int]]:
    """Fit the picture in the middle of a grey canvas. Return that, the scale and its corner."""
    scale = min(height / rgb.shape[0], width / rgb.shape[1])
    rows, columns = (max(1, round(side * scale)) for side in rgb.shape[:2])
    left, top = (width - columns) // 2, (height - rows) // 2
    canvas = np.full((height, width, 3), PADDING, np.uint8)
    canvas[top : top + rows, left : left + columns] = cv2.resize(rgb, (columns, rows))
    return canvas, scale, (left, top)


def _suppress(boxes: Array, class_scores: Array) -> tuple[Array, Array, Array]:
    """Keep the best of each class's overlapping boxes, which come as centre and size."""
    scores, classes = class_scores.max(axis=1), class_scores.argmax(axis=1)
    xywh = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]])
    likely = scores >= LEAST_SCORE
    kept: list[int] = []
    for number in np.unique(classes[likely]):
        rivals = np.flatnonzero(likely & (classes == number))
        winners = cv2.dnn.NMSBoxes(xywh[rivals].tolist(), scores[rivals].tolist(), 0, NMS_IOU)
        kept.extend(rivals[np.ravel(winners)])
    kept = sorted(kept, key=lambda index: -scores[index])[:MOST_BOXES]
    corners = np.hstack([xywh[kept, :2], xywh[kept, :2] + xywh[kept, 2:]])
    return corners, scores[kept], classes[kept]
