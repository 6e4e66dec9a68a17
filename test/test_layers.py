"""Imports point one way."""

import ast
from pathlib import Path

import ros_weather_restore

PACKAGE = Path(ros_weather_restore.__file__).parent
GROUND_ONLY = ("training", "evaluation", "cli", "recordings", "ros.tools", "synthesis", "__main__")


def imports():
    """Yield each module of the package with each name that it imports, lazily or not."""
    for file in PACKAGE.rglob("*.py"):
        module = ".".join(file.relative_to(PACKAGE).with_suffix("").parts)
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    yield module, (parent + alias.name).removeprefix(f"{PACKAGE.name}.")


def test_only_ros_imports_rclpy():
    importers = {module for module, name in imports() if name.split(".")[0] == "rclpy"}
    assert {module.split(".")[0] for module in importers} == {"ros"}


def test_the_flight_path_imports_no_ground_tools():
    flight = [(module, name) for module, name in imports() if not module.startswith(GROUND_ONLY)]
    assert ("restorer", "stages.network_set.NetworkSet") in flight
    assert [(module, name) for module, name in flight if name.startswith(GROUND_ONLY)] == []
