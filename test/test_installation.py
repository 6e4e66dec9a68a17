"""The package beside a robot's own libraries. scripts/check_robot.sh runs this beside real ones."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ros_weather_restore.cli.checks import machine
from ros_weather_restore.settings import Settings

PROJECT = Path(__file__).parents[1]
SOURCES = sorted((PROJECT / "ros_weather_restore").rglob("*.py"))


def python(program, **environment):
    ended = subprocess.run(
        [sys.executable, "-c", program],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout.strip()


def test_numba_imports_beside_an_old_coverage_and_leaves_it_importable(tmp_path):
    (tmp_path / "coverage.py").write_text("old = True")  # Like 6.2, it has no `types`.
    program = "import ros_weather_restore.backends.cpu.jit, coverage; print(coverage.old)"
    assert python(program, PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path])) == "True"


def test_nothing_uses_the_typing_module_that_apts_opencv_lacks():
    assert [file.name for file in SOURCES if "cv2.typing" in file.read_text()] == []


def test_no_advice_has_pip_install_the_project_with_numpy_free_to_change():
    files = [*SOURCES, *PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")]
    advice = re.compile(r"pip install [\"']?\.")
    # The page on installing gives the plain command, for machines that are not robots.
    assert {file.name for file in files if advice.search(file.read_text())} <= {"install.md"}


@pytest.mark.parametrize(
    ("numpy", "held"), [("1.21.5", "1.26.4"), ("1.26.1", "1.26.1"), ("2.2.6", "2.2.6")]
)
def test_the_install_script_holds_the_robots_libraries(tmp_path, numpy, held):
    # An interpreter whose pip lists these packages, and prints the constraints of an install.
    (interpreter := tmp_path / "python").write_text(
        f"""#!/bin/sh
        case $3 in
          list) printf '%s\\n' numpy=={numpy} pillow==9.0.1 torch==2.8.0 torch_tensorrt==2.8.0 ;;
          install) cat "$5" ;;
        esac"""
    )
    interpreter.chmod(0o755)
    constraints = subprocess.check_output([PROJECT / "scripts/install.sh", interpreter], text=True)
    assert constraints.split() == [f"numpy=={held}", "torch==2.8.0", "torch_tensorrt==2.8.0"]


def test_the_doctor_names_a_package_that_breaks_on_import(tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("raise AttributeError('no such thing')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(machine, "PACKAGES", ("broken",))
    findings = [finding[:3] for finding in machine.examine(Settings())]
    assert ("FAIL", "broken", "no such thing") in findings


def test_the_doctor_fails_where_plain_torch_would_stand_in_for_a_compiler():
    assert machine.compilers().level == "ok"
    program = """if True:
        import sys
        sys.modules["openvino"] = None
        from ros_weather_restore.cli.checks.machine import compilers
        print(compilers())
    """
    assert re.match("FAIL compilers.*openvino", python(program))
