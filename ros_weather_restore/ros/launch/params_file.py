"""Notice a parameter file that is meant for the node but misses it, which ROS does not."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from ros_weather_restore.errors import SettingsError
from ros_weather_restore.ros.options import NODE_NAME, OPTIONS


def check_sections(path: str, nodes: Sequence[str]) -> None:
    """Refuse the file if it has sections for such a node, and none fits these full node names."""
    try:
        sections = dict(_sections(yaml.safe_load(Path(path).read_bytes())))
    except yaml.YAMLError as error:
        raise SettingsError(f"params_file: {path} is not YAML: {error}") from None
    ours = [name for name, keys in sections.items() if NODE_NAME in name or keys <= OPTIONS.keys()]
    if ours and not any(_fits(name, node) for name in ours for node in nodes):
        raise SettingsError(
            f"params_file: {path} sets parameters for {', '.join(ours)}, but the node is "
            f"{', '.join(nodes)}. Name the section /**/{NODE_NAME}."
        )


def _sections(tree: Any, name: str = "") -> Iterator[tuple[str, set[str]]]:
    for key, below in tree.items() if isinstance(tree, dict) else ():
        if key != "ros__parameters":
            yield from _sections(below, f"{name}/{str(key).strip('/')}")
        elif isinstance(below, dict) and below:
            yield name, set(below)


def _fits(section: str, node: str) -> bool:
    wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
    parts = (wildcards.get(part, f"/{re.escape(part)}") for part in section.split("/")[1:])
    return re.fullmatch("".join(parts), node) is not None
