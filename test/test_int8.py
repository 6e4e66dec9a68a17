"""The stream network in 8-bit integers, against float32 torch."""

import platform

import numpy as np
import pytest
import torch
from skimage import data

from ros_weather_restore.backends.cpu.int8 import Int8Compiler
from ros_weather_restore.backends.reference import FRAME_TOLERANCE
from ros_weather_restore.networks import weights
from ros_weather_restore.networks.stream import Blend, Cues, StreamRemovers
from ros_weather_restore.synthesis import add_weather

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="int8 is for x86")
CLEAR = data.coffee()[:256, :384]
COMPILER = Int8Compiler(2, bfloat16=False)
FULL = torch.ones(1)


def network_of(kind, tier="fast"):
    return weights.load(StreamRemovers(tier), f"stream_{tier}", "").of(kind).network


def is_int8(model):
    return any(each.get_type_name() == "FakeQuantize" for each in model.get_ops())


def cues_of(rgb):
    frame, previous = torch.from_numpy(rgb.copy()), torch.from_numpy(CLEAR.copy())
    return frame, previous, Cues()(frame, previous, previous).contiguous()


@pytest.mark.parametrize("tier", ["fast", "quality"])
@pytest.mark.parametrize("kind", ["rain", "snow"])
def test_the_shipped_weights_run_in_int8_and_give_torchs_picture(kind, tier):
    network = network_of(kind, tier)
    model = COMPILER.model(network, cues_of(CLEAR)[2:], any_size=False)
    assert is_int8(model)
    run = COMPILER.open(COMPILER.compile(model))
    for strength, limit in ((0, 0.05), (0.3, FRAME_TOLERANCE), (0.8, FRAME_TOLERANCE)):
        frame, previous, cues = cues_of(add_weather(CLEAR, kind, strength) if strength else CLEAR)
        ours, plain = (Blend()(frame, previous, each(cues), FULL) for each in (run, network))
        assert (ours - plain).square().mean().sqrt() < limit


def test_weights_that_do_not_bear_rounding_stay_in_floats():
    network = network_of("rain")
    block = network.body[0]
    # The same function, but one channel now takes up the whole range.
    for parameter in block.first.parameters():
        parameter[0] *= 1000
    block.second.weight[:, 0] /= 1000
    level = network.body[1].between[1].before[0]
    for parameter in level.first.parameters():
        parameter[:4] *= 1000
    level.second.weight[:, :4] /= 1000
    assert not is_int8(COMPILER.model(network, cues_of(CLEAR)[2:], any_size=False))


@pytest.mark.parametrize("seed", range(3))
def test_the_effect_of_the_controls_is_what_the_blend_does_to_a_grey_frame(seed):
    greys = np.random.default_rng(seed).integers(256, size=(2, 32, 48, 1), dtype=np.uint8)
    frame, previous = torch.from_numpy(greys.repeat(3, 3))
    network, cues = network_of("snow"), Cues()(frame, previous, previous)
    change = Blend()(frame, previous, network(cues), FULL) - frame
    assert torch.allclose(network.effect(cues, network(cues))[0], change, atol=0.01)
