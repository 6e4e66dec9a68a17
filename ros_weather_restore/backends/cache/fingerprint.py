"""Name what a module computes, so that the name changes with that and with nothing else.

Code counts by its syntax tree, and only as far as the module uses it. So comments, docstrings,
annotations, paths, file times and the rest of the package do not count.
"""

import ast
import functools
import hashlib
import importlib.util
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from ros_weather_restore.system.paths import PACKAGE

# Fields of the syntax tree that change nothing when the code runs.
WITHOUT_EFFECT = ("annotation", "returns", "type_comment", "kind")
PLAIN_VALUE = (int, float, str, tuple, list)


class Symbol(NamedTuple):
    """A name at the top level of a Python module."""

    module: str
    name: str


def short_hash(*facts: object) -> str:
    """Return 32 hexadecimal digits that stand for the facts' text."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def architecture(module: nn.Module) -> str:
    """Name the module's code, layers and options, whatever its weights and the torch version."""
    layers: list[object] = [
        (name, tuple(weight.shape)) for name, weight in module.state_dict().items()
    ]
    for name, layer in module.named_modules():
        layers.append((name, type(layer).__name__))
        if not type(layer).__module__.startswith("torch."):
            layers.append((code(type(layer)), _options(layer)))
    return short_hash(layers)


def code(definition: Any) -> str:
    """Name a class or function, with all the code and constants of this package that it uses."""
    return _code(Symbol(definition.__module__, definition.__qualname__.partition(".")[0]))


def _options(layer: nn.Module) -> list[tuple[str, object]]:
    """Return the plain values that the layer's own class has stored on it."""
    names = sorted(vars(layer).keys() - vars(nn.Module()).keys())
    values = [(name, getattr(layer, name)) for name in names]
    return [(name, value) for name, value in values if isinstance(value, PLAIN_VALUE)]


@functools.cache
def _code(start: Symbol) -> str:
    waiting, seen, trees = [start], set(), []
    while waiting:
        if (symbol := waiting.pop()) in seen:
            continue
        seen.add(symbol)
        definitions, imports = _read(symbol.module)
        if symbol.name in imports:
            waiting.append(imports[symbol.name])
        for statement in definitions.get(symbol.name, []):
            trees.append(repr(_essence(statement)))
            waiting.extend(_used_by(statement, symbol.module))
    return short_hash(sorted(trees))


def _used_by(statement: ast.stmt, module: str) -> Iterator[Symbol]:
    """Yield what a statement may refer to. Most are local names, which lead nowhere."""
    _, imports = _read(module)
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            yield Symbol(module, node.id)
        elif isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            source = imports.get(node.value.id)
            if source and _file(source.module).name == "__init__.py":  # As in `priors.luminance`.
                yield Symbol(f"{source.module}.{source.name}", node.attr)


def _essence(node: object) -> object:
    """Return a syntax tree as nested lists, which are the same in every version of Python."""
    if isinstance(node, list):
        return [_essence(each) for each in node if not _is_docstring(each)]
    if not isinstance(node, ast.AST):
        return node
    fields = [
        (name, _essence(value))
        for name, value in ast.iter_fields(node)
        if name not in WITHOUT_EFFECT and value is not None and value != []
    ]
    return [type(node).__name__, *fields]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@functools.cache
def _read(module: str) -> tuple[dict[str, list[ast.stmt]], dict[str, Symbol]]:
    """Return the statements that define each of a module's names, and its imports of ours."""
    file = _file(module)
    tree = ast.parse(file.read_bytes() if file.is_file() else b"")
    definitions: dict[str, list[ast.stmt]] = defaultdict(list)
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            definitions[statement.name].append(statement)
            continue
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                definitions[node.id].append(statement)
    imports = {
        alias.asname or alias.name: Symbol(node.module, alias.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith(PACKAGE)
        for alias in node.names
    }
    return definitions, imports


@functools.cache
def _file(module: str) -> Path:
    """Return a module's file without importing it, or a folder if there is no such file."""
    if module in sys.modules:
        return Path(getattr(sys.modules[module], "__file__", None) or ".")
    try:
        spec = importlib.util.find_spec(module)
    except ModuleNotFoundError:
        return Path()
    return Path(spec.origin) if spec and spec.origin else Path()
