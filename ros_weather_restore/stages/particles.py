"""The derainer and desnower as stages. They have no parameters: no two frames share a streak."""

from ros_weather_restore.backends.base import Backend
from ros_weather_restore.networks.particles import SIZE_MULTIPLE, ParticleRemover
from ros_weather_restore.stages.base import Stage
from ros_weather_restore.stages.tiling import NetworkStage, Side

# The most rows and columns of a tile, which bound the memory at any frame size. Tiles of whole
# rows need no copying.
LARGEST_TILE = {"cpu": (768, 2048), "cuda": (4096, 4096)}


def particle_stage(remover: ParticleRemover, backend: Backend) -> Stage:
    """Return the stage that runs `remover` on the backend."""
    sides = (Side(SIZE_MULTIPLE, most, SIZE_MULTIPLE) for most in LARGEST_TILE[backend.device.type])
    return NetworkStage(backend.load(remover), *sides)
