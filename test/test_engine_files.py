"""What names an engine in the cache, and what becomes of its file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ros_weather_restore
from ros_weather_restore.backends.cache import store

PRINT_NAMES = """if True:
    import torch
    from ros_weather_restore.backends.cache.request import BuildRequest
    from ros_weather_restore.backends.cpu.kernel_compiler import VeilCompiler
    from ros_weather_restore.backends.cpu.openvino_compiler import OpenVinoCompiler
    from ros_weather_restore.networks.dehazer import VeilRemover
    from ros_weather_restore.networks.visibility import VisibilityEstimator
    torch.manual_seed(0)
    print(BuildRequest(VeilCompiler(2), VeilRemover(), [], True).path().name)
    print(BuildRequest(OpenVinoCompiler(1, False), VisibilityEstimator(), [], True).path().name)
"""


def engine_names(root):
    """Return the names of a kernel's and a graph's engine, for the package in `root`."""
    return subprocess.check_output([sys.executable, "-c", PRINT_NAMES], cwd=root, text=True).split()


def edited_names(folder, edits):
    """Return them for a new copy of the package, in which (file, old, new) `edits` are made."""
    package = folder / "ros_weather_restore"
    shutil.copytree(Path(ros_weather_restore.__file__).parent, package, copy_function=shutil.copy)
    for file, old, new in edits:
        text = (package / file).read_text()
        assert old in text
        (package / file).write_text(text.replace(old, new, 1))
    return engine_names(folder)


@pytest.fixture(scope="module")
def names():
    return engine_names(Path(ros_weather_restore.__file__).parents[1])


def test_another_copy_with_other_comments_and_unused_code_shares_the_engines(names, tmp_path):
    edits = [
        ("backends/cpu/veil_kernel.py", "@kernel\n", "# A comment.\n\n@kernel\n"),
        ("backends/cpu/veil_kernel.py", '    """', '    """Reworded. '),
        ("networks/visibility.py", '    """', '    """Reworded. '),
        ("networks/base.py", "class Graph", "UNUSED = 1\n\n\nclass Graph"),
        ("networks/classifier.py", "CROPS = ", "CROPS = 1 + "),
    ]
    assert edited_names(tmp_path, edits) == names


def test_a_constant_in_another_file_renames_the_engines_that_use_it(names, tmp_path):
    edits = [
        ("networks/veil_maps.py", "\nclass VeilMaps", "\nTONE = 0\n\n\nclass VeilMaps"),
        ("networks/statistics.py", "FAINTEST = ", "FAINTEST = 2 * "),
    ]
    assert not set(edited_names(tmp_path, edits)) & set(names)


def test_a_kernels_helper_renames_only_its_own_engine(names, tmp_path):
    edit = ("backends/cpu/veil_kernel.py", "f32(1 / 16)", "f32(1 / 15)")
    kernel, graph = edited_names(tmp_path, [edit])
    assert (kernel == names[0], graph == names[1]) == (False, True)


def test_the_engines_used_longest_ago_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "ENGINES_KEPT", 3)
    (tmp_path / "detections").mkdir()
    for age, name in enumerate(["c.engine", "b.engine", "a.engine"]):
        store.write_engine(tmp_path / name, b"engine")
        os.utime(tmp_path / name, (1000 - age, 1000 - age))
    (draft := tmp_path / ".killed.engine.123").touch()
    os.utime(draft, (0, 0))
    assert store.read_engine(tmp_path / "a.engine") == b"engine"
    store.write_engine(tmp_path / "d.engine", b"engine")
    assert {file.stem for file in tmp_path.iterdir()} == {"a", "c", "d", "detections"}


def test_a_full_disk_costs_no_engine_and_compile_says_that_it_stored_none(cache):
    program = """if True:
        import resource
        from ros_weather_restore import Restorer
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))  # Writing more fails.
        restorer = Restorer("haze", backend="cpu")
        restorer.prepare(64, 48)
        print(restorer.pending)
        from ros_weather_restore.cli.main import main
        main(["compile", "--size", "64x48", "--backend", "cpu"])
    """
    ended = subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True)
    assert ended.stdout.startswith("{}"), ended.stderr
    assert f"{cache} is full or read-only" in ended.stderr
    assert list(cache.iterdir()) == []
