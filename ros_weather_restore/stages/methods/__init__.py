"""The papers' other methods and users' own models, each behind the stage interface."""

import difflib
from pathlib import Path

from ros_weather_restore.backends.base import Backend
from ros_weather_restore.errors import SettingsError
from ros_weather_restore.networks import weights
from ros_weather_restore.networks.published import NETWORKS
from ros_weather_restore.stages.base import Stage
from ros_weather_restore.stages.haze import Dehazer
from ros_weather_restore.stages.methods import (
    enhancement,
    gamma_prior,
    haze_lines,
    local_priors,
    tarel,
)
from ros_weather_restore.stages.methods.classical import PixelStage
from ros_weather_restore.stages.methods.ddap import PriorEstimator
from ros_weather_restore.stages.methods.exported import SUFFIX, exported_stage
from ros_weather_restore.stages.methods.network import FrameNetwork
from ros_weather_restore.stages.tiling import NetworkStage, SizeRequirements

CLASSICAL: dict[str, Stage] = {
    "he": PixelStage(enhancement.equalise),
    "ahe": PixelStage(enhancement.equalise_tiles),
    "clahe": PixelStage(enhancement.equalise_tiles_with_limit),
    "homomorphic": PixelStage(enhancement.homomorphic_filter),
    "ssr": PixelStage(enhancement.single_scale_retinex),
    "msr": PixelStage(enhancement.multi_scale_retinex),
    "laplace": PixelStage(enhancement.laplacian_sharpen),
    "dcp": local_priors.DarkChannel(),
    "cap": local_priors.ColourAttenuation(),
    "gcp": gamma_prior.GammaCorrection(),
    "haze_lines": haze_lines.HazeLines(),
    "tarel": PixelStage(tarel.restore_visibility),
}
NAMES = {
    "haze": (*CLASSICAL, "ddap", "aod_net", "dehazenet", "famed_net"),
    "rain": ("lpnet",),
    "snow": (),
}
"""The methods for each kind of weather, besides `default`."""

# These see only a neighbourhood, so tiles bound their memory and leave no seams.
TILED = {"aod_net": SizeRequirements(maximum=2048), "lpnet": SizeRequirements(maximum=2048)}


def build(kind: str, name: str, backend: Backend, models: str = "") -> Stage:
    """Return the stage that `<kind>_method` names: a method, or the path of a .pt2 file."""
    method = name.lower()
    if method.endswith(SUFFIX):
        return exported_stage(Path(name).expanduser(), backend)
    check_name(kind, name)
    if method == "ddap":
        return Dehazer.load(PriorEstimator(), backend)
    if method in CLASSICAL:
        return CLASSICAL[method]
    network = weights.load(NETWORKS[method](), method, models)
    side = TILED.get(method, SizeRequirements())
    return NetworkStage(backend.load(FrameNetwork(network)), side, side)


def check_name(kind: str, name: str) -> None:
    """Raise SettingsError unless `name` is `default`, a .pt2 file or a method for this weather."""
    method, known = name.lower(), ("default", *NAMES[kind])
    if method in known or method.endswith(SUFFIX):
        return
    other_kinds = [other for other in NAMES if method in NAMES[other]]
    hint = ""
    if other_kinds:
        hint = f" It is a {other_kinds[0]}_method."
    elif method == "idgcp":
        hint = " IDGCP is left out; gcp is its prior with a search of our own."
    elif close := difflib.get_close_matches(method, known, 1):
        hint = f" Did you mean {close[0]}?"
    raise SettingsError(
        f"{kind}_method: {name!r} is not one of {', '.join(known)}, or a {SUFFIX} file.{hint}"
    )
