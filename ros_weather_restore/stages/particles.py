"""The derainer and desnower as stages. They have no state."""

from ros_weather_restore.backends.base import Backend
from ros_weather_restore.networks.particles import SIZE_MULTIPLE, ParticleRemover
from ros_weather_restore.stages.base import Stage
from ros_weather_restore.stages.tiling import NetworkStage, SizeRequirements

# The most rows and columns of a tile, which bound the memory at any frame size. Tiles of whole
# rows need no copying.
LARGEST_TILE = {"cpu": (768, 2048), "cuda": (4096, 4096)}


def particle_stage(remover: ParticleRemover, backend: Backend) -> Stage:
    """Return the stage that runs `remover` on the backend."""
    most_rows, most_columns = LARGEST_TILE[backend.device.type]
    rows = SizeRequirements(SIZE_MULTIPLE, most_rows, SIZE_MULTIPLE)
    columns = SizeRequirements(SIZE_MULTIPLE, most_columns, SIZE_MULTIPLE)
    return NetworkStage(backend.load(remover), rows, columns)
