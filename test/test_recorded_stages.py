"""The GPU backend's bookkeeping for a stream's stages, with the CPU standing in for the device.

test_gpu.py runs the same on real CUDA graphs.
"""

from types import SimpleNamespace

import numpy as np
import torch

from ros_weather_restore import Restorer
from ros_weather_restore.backends.gpu import backend, replay
from ros_weather_restore.synthesis.scenes import clip, in_weather, swaying


def test_a_replayed_set_of_stages_follows_new_frames_weights_and_intervals(monkeypatch):
    recorded = []

    def record(function, inputs):
        """As a CUDA graph does, read and write the same buffers at each replay."""
        fixed = [each.clone() for each in inputs]
        outputs = function(*fixed)

        def again():
            for output, new in zip(outputs, function(*fixed), strict=True):
                output.copy_(new)

        recorded.append(len(outputs))
        return replay._Recording(SimpleNamespace(replay=again), function, fixed, outputs)

    monkeypatch.setattr(replay, "_record", record)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(backend, "for_gpu", lambda module: module)
    monkeypatch.setattr(backend.GpuBackend, "device", torch.device("cpu"))
    monkeypatch.setattr(backend.GpuBackend, "upload", lambda _, rgb: torch.from_numpy(rgb))
    monkeypatch.setattr(backend.GpuBackend, "download", lambda _, frame: frame.numpy())
    frames = in_weather(swaying(clip("haze", (200, 150))[0], 9), "rain", 0.4)
    stamps = 1 + np.cumsum(np.resize([0.03, 0.06], len(frames)))

    def played(together):
        monkeypatch.setattr(backend.GpuBackend, "records", together)
        restorer = Restorer("rain", backend="cuda", sensitivity=1)
        results = [restorer(rgb, stamp) for rgb, stamp in zip(frames, stamps, strict=True)]
        restorer.close()
        assert results[-1].applied == ("rain", "haze")
        return np.stack([each.image for each in results]).astype(int)

    assert np.abs(played(together=True) - played(together=False)).max() <= 1
    assert recorded.count(4) == 1  # the frame, two states, and whether all was finite
