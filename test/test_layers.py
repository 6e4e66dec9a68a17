"""The layout of docs/architecture.md: imports point one way, and a name means one thing."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import ros_weather_restore

PACKAGE = Path(ros_weather_restore.__file__).parent
MODULES = {
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts): ast.parse(file.read_text())
    for file in PACKAGE.rglob("*.py")
}
# Each part may import only those before it. `__init__` holds the version, and exports Restorer.
IN_FLIGHT = [
    *("errors", "system", "imaging", "settings", "result", "networks", "backends", "weather"),
    *("stages", "restorer", "__init__", "messages", "ros"),
]
ON_THE_GROUND = ["recordings", "synthesis", "training", "ros.tools", "evaluation", "cli"]
LAYERS = [*IN_FLIGHT, *ON_THE_GROUND, "__main__"]


def imported_by(module, *, for_types=True):
    """Yield each name that a module imports, lazily or not."""
    body = MODULES[module].body
    if not for_types:
        body = [each for each in body if not ast.unparse(each).startswith("if TYPE_CHECKING:")]
    for node in (node for statement in body for node in ast.walk(statement)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (parent + alias.name for alias in node.names)


def own_imports(module, **options):
    """Yield the modules of the package that a module imports."""
    for name in imported_by(module, **options):
        root, *parts = name.split(".")
        if root == PACKAGE.name:
            candidates = [parts, [*parts, "__init__"], parts[:-1], [*parts[:-1], "__init__"]]
            yield next(each for each in map(".".join, candidates) if each in MODULES)


def layer(module):
    return "ros.tools" if module.startswith("ros.tools.") else module.split(".")[0]


def test_the_layers_are_the_whole_package():
    assert {layer(module) for module in MODULES} == set(LAYERS)


def test_no_part_imports_one_above_it():
    upward = [
        (module, other)
        for module in MODULES
        for other in own_imports(module)
        if LAYERS.index(layer(other)) > LAYERS.index(layer(module))
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: set(own_imports(module, for_types=False)) for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


@pytest.mark.parametrize(
    ("library", "parts"), [("rclpy", {"ros", "ros.tools"}), ("argparse", {"cli"})]
)
def test_a_library_stays_in_its_part(library, parts):
    importers = [m for m in MODULES if any(n.split(".")[0] == library for n in imported_by(m))]
    assert {layer(module) for module in importers} == parts


def test_no_two_classes_share_a_name():
    nodes = (node for tree in MODULES.values() for node in tree.body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
