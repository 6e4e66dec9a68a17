"""Train the papers' small networks on the same synthesis as ours."""

from torch import Tensor

from ros_weather_restore.networks.published import NETWORKS
from ros_weather_restore.synthesis.draws import Draws
from ros_weather_restore.synthesis.haze import add_haze
from ros_weather_restore.training.dataset import SCENE, Dataset
from ros_weather_restore.training.tasks.base import Task, batch_size, decibels, squared_error
from ros_weather_restore.training.tasks.haze import clear_scenes, recorded
from ros_weather_restore.training.tasks.particles import particle_batch

DERAINERS = ("lpnet",)


class PublishedTask(Task):
    """Minimises the RMS error of a picture-to-picture network."""

    rate = 3e-3
    orthogonal = False

    def __init__(self, name: str) -> None:
        super().__init__(name, NETWORKS[name]())

    def _pair(self, dataset: Dataset) -> tuple[Tensor, Tensor]:
        count = batch_size(dataset, 4, 8)
        if self.name in DERAINERS:
            return particle_batch(dataset, "rain", 2 * count)[:2]
        # They invert the plain law, which has no term for exposure or glow.
        scene, depth = clear_scenes(dataset.clear_scenes(count, SCENE, aerial_share=0))
        batch = recorded(add_haze(scene, depth, Draws(count, scene.device).chance(1), thin_share=1))
        return batch.picture, batch.target

    def loss(self, dataset: Dataset) -> Tensor:
        spoiled, target = self._pair(dataset)
        return (squared_error(self.module(spoiled), target) + 1e-5).sqrt().mean()

    def scores(self, dataset: Dataset) -> dict[str, Tensor]:
        spoiled, target = self._pair(dataset)
        return {"PSNR": decibels(self.module(spoiled), target)}
