"""The one declaration behind Python arguments, node parameters, launch arguments and options."""

import dataclasses
import difflib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from ros_weather_restore.errors import SettingsError

Value = bool | int | float | str
Self = TypeVar("Self", bound="Declaration")

TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

# The stages that may run under each `weather`, in order. Rain and snow come with a veil.
ALLOWED_STAGES = {
    "auto": ("rain", "snow", "haze"),
    "haze": ("haze",),
    "rain": ("rain", "haze"),
    "snow": ("snow", "haze"),
    "off": (),
}


@dataclass(frozen=True)
class Option:
    """One setting. Its type is the type of its default."""

    name: str
    default: Value
    help: str
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None
    live: bool = False

    def parse(self, given: object) -> Value:
        """Return the value that a user means by `given`, typed as text, YAML or Python."""
        text = os.fspath(given) if isinstance(given, os.PathLike) else str(given).strip()
        if self.choices:
            # YAML reads an unquoted `off` as false.
            choice = "off" if given is False and "off" in self.choices else text.lower()
            if choice not in self.choices:
                raise self._refusal(given, "one of " + ", ".join(self.choices))
            return choice
        if isinstance(self.default, bool):
            if text.lower() not in TRUTH:
                raise self._refusal(given, "true or false")
            return TRUTH[text.lower()]
        if isinstance(self.default, str):
            if not isinstance(given, str | os.PathLike):
                raise self._refusal(given, "text")
            return text
        return self._number(given, text)

    def _number(self, given: object, text: str) -> int | float:
        whole = isinstance(self.default, int)
        low, high = self.limits or (float("-inf"), float("inf"))
        wanted = f"a {'whole ' if whole else ''}number from {low:g} to {high:g}"
        try:
            number = float(text)
        except ValueError:
            raise self._refusal(given, wanted) from None
        if not low <= number <= high or (whole and not number.is_integer()):
            raise self._refusal(given, wanted)
        return int(number) if whole else number

    def _refusal(self, given: object, wanted: str) -> SettingsError:
        return SettingsError(f"{self.name}: {given!r} is not {wanted}.")


def option(default: Value, help: str, **rules: Any) -> Any:
    """Declare a field of a Declaration; `rules` are Option's `choices`, `limits` and `live`."""
    return dataclasses.field(default=default, metadata={"help": help, **rules})


@dataclass(frozen=True)
class Declaration:
    """A group of settings, each parsed and checked on construction."""

    def __post_init__(self) -> None:
        for each in self.options():
            object.__setattr__(self, each.name, each.parse(getattr(self, each.name)))

    @classmethod
    def options(cls) -> list[Option]:
        """Describe the fields, for whoever turns them into parameters or arguments."""
        fields: Any = dataclasses.fields(cls)
        return [Option(field.name, field.default, **field.metadata) for field in fields]

    @classmethod
    def pick(cls: type[Self], values: Mapping[str, Any]) -> Self:
        """Build from those of `values` that belong to this group."""
        return cls(**{o.name: values[o.name] for o in cls.options() if o.name in values})

    def changed(self: Self, **changes: Any) -> Self:
        """Return a copy with `changes`, refusing a name that is not a setting."""
        names = [each.name for each in self.options()]
        for name in sorted(changes.keys() - names):
            close = difflib.get_close_matches(name, names, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"Known: {', '.join(names)}."
            raise SettingsError(f"{name} is not a setting. {hint}")
        return dataclasses.replace(self, **changes)

    def as_dict(self) -> dict[str, Any]:
        """Return the values by name."""
        return dataclasses.asdict(self)


@dataclass(frozen=True)
class Settings(Declaration):
    """What a Restorer does to a frame."""

    weather: str = option(
        "auto",
        "which stages run: those the classifier fires, a named one, or none (measure only)",
        choices=tuple(ALLOWED_STAGES),
        live=True,
    )
    tier: str = option(
        "fast", "the size of the rain and snow networks", choices=("fast", "quality"), live=True
    )
    backend: str = option(
        "auto", "where the networks run", choices=("auto", "tensorrt", "cuda", "cpu")
    )
    strength: float = option(
        1.0, "the blend from the input (0) to the restored picture (1)", limits=(0, 1), live=True
    )
    contrast: float = option(
        0.5,
        "how much local tone the dehazer adds for detectors; 0 is the most faithful",
        limits=(0, 1),
        live=True,
    )
    sensitivity: float = option(
        0.5,
        "toward 1 the classifier misses less weather, and toward 0 it gives fewer false alarms",
        limits=(0, 1),
        live=True,
    )
    haze_method: str = option("default", "the haze stage: a method's name, or a .pt2 file")
    rain_method: str = option("default", "the rain stage: a method's name, or a .pt2 file")
    snow_method: str = option("default", "the snow stage: a method's name, or a .pt2 file")
    models: str = option("", "a folder of weights that replace the shipped ones of the same name")
    threads: int = option(2, "the most CPU cores to use for a camera", limits=(1, 256))
    bypass: bool = option(False, "pass frames through untouched", live=True)
    build_engines: bool = option(
        True, "compile what the cache lacks, in the background; false forbids that in flight"
    )


@dataclass(frozen=True)
class CameraSettings(Declaration):
    """How camera messages are read."""

    bit_depth: int = option(
        0,
        "significant bits of 16-bit pixels; 0 finds those of colour, and leaves mono16 untouched",
        limits=(0, 16),
    )
    yuv_matrix: str = option(
        "bt601", "the colour matrix of a camera that sends YUV", choices=("bt601", "bt709")
    )
    yuv_range: str = option(
        "limited", "its luma: limited is 16 to 235, and full 0 to 255", choices=("limited", "full")
    )
