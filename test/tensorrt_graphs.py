"""Every graph that the package gives to a backend, with its shipped weights and inputs."""

import functools

import cv2
import numpy as np
import torch
from skimage import data

from ros_weather_restore.backends.reference import (
    FRAME_TOLERANCE,
    RELATIVE_TOLERANCE,
    run_plain,
    trait,
)
from ros_weather_restore.networks.base import to_bytes
from ros_weather_restore.networks.classifier import VIEW, Classifier
from ros_weather_restore.networks.dehazer import (
    VeilEstimator,
    VeilRemover,
    VeilSmoother,
)
from ros_weather_restore.networks.local_tone import LocalTone
from ros_weather_restore.networks.particles import TIERS, ParticleRemover
from ros_weather_restore.networks.precipitation import FRAMES, TILE, PrecipitationDetector
from ros_weather_restore.networks.published import NETWORKS
from ros_weather_restore.networks.stream import StreamRemovers
from ros_weather_restore.networks.veil_maps import THUMBNAIL
from ros_weather_restore.networks.visibility import OVERVIEW, VisibilityEstimator
from ros_weather_restore.networks.weights import load
from ros_weather_restore.stages.methods.ddap import PriorEstimator
from ros_weather_restore.stages.methods.network import FrameNetwork
from ros_weather_restore.synthesis import add_weather

PARTICLES = [f"{kind}_{tier}" for kind in ("rain", "snow") for tier in TIERS]
STREAMS = [f"stream_{tier}" for tier in TIERS]
OURS = ["encoder", "visibility", "estimator", "ddap", "smoother", "tone", "veil"]
OURS += ["precipitation", *PARTICLES, *STREAMS]
SHIPPED = [*OURS, *NETWORKS]
REAL = ["haze", "rain", "snow", "clear"]
FLAT = {"black": 0, "white": 255}


@functools.cache
def picture(name, width, height):
    """Return a flat frame, or a photograph in the named weather."""
    if name in FLAT:
        return np.full((height, width, 3), FLAT[name], np.uint8)
    photo = cv2.resize(data.astronaut(), (width, height), interpolation=cv2.INTER_AREA)
    return photo if name == "clear" else add_weather(photo, name, 0.7, 0)


def graph(name, rgb):
    """Return the module and what it is given for the frame `rgb`, whose sides divide by 16."""
    frame, weight = torch.from_numpy(rgb), torch.ones(1)

    def view(size):
        return torch.from_numpy(cv2.resize(rgb, size[::-1], interpolation=cv2.INTER_AREA))[None]

    if name in NETWORKS:
        return FrameNetwork(load(NETWORKS[name](), name)), [frame, weight]
    if name in PARTICLES:
        return load(ParticleRemover(name.partition("_")[2]), name), [frame, weight]
    moved = [frame.roll(step, 1) for step in range(FRAMES)]
    if name in STREAMS:
        return load(StreamRemovers(name.partition("_")[2]), name).rain, [frame, moved[2], weight]
    if name == "precipitation":
        tiles = torch.stack([each.repeat(2, 2, 1)[:TILE, :TILE] for each in moved])
        return load(PrecipitationDetector(), name).encoder, [tiles[None]]
    if name == "encoder":
        return load(Classifier(), "classifier").encoder, [view((VIEW, VIEW))]
    if name == "visibility":
        return load(VisibilityEstimator(), name), [view(OVERVIEW)]
    estimator, thumbnail = load(VeilEstimator(), "haze"), view(THUMBNAIL)
    maps = estimator(thumbnail)
    return {
        "estimator": (estimator, [thumbnail]),
        "ddap": (PriorEstimator(), [thumbnail]),
        "smoother": (VeilSmoother(), [maps.flip(3), maps, weight / 4]),
        "veil": (VeilRemover(), [frame, maps, LocalTone()(maps, weight), weight]),
        "tone": (LocalTone(), [maps, weight]),
    }[name]


def difference(module, inputs, output):
    """Return the RMS difference from float32 torch, as a share of what the backends allow."""
    assert output.isfinite().all()
    expected, frames = run_plain(module, *inputs).float(), trait(module, "returns_frame")
    actual = to_bytes(output.float()) if frames else output
    assert actual.shape == expected.shape
    allowed = FRAME_TOLERANCE if frames else RELATIVE_TOLERANCE * _rms(expected) + 1e-6
    return _rms(actual.float() - expected) / allowed


def _rms(values):
    return float(values.square().mean().sqrt())
