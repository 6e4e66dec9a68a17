"""Our compiler, through real releases of torch-tensorrt, into real TensorRT-RTX engines.

These need no GPU, but `pip download` has to work. tensorrt_rehearsal.py says what is made up.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from tensorrt_graphs import OURS, SHIPPED

pytest.importorskip("tensorrt_rtx")

# torch-tensorrt, and the TensorRT that goes with it: JetPack 6.2's, and the newest.
RELEASES = {"2.8.0": "10.3.0", "2.15.0": "11.4.0"}
# Snow has the graphs of rain.
GRAPHS = [name for name in SHIPPED if not name.startswith("snow")]
WITHOUT_WEIGHTS = {"ddap", "smoother", "tone", "veil"}


def output_of(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def rehearse(folder, pin, tensorrt, names):
    # Only the Python in the wheel is used, so one wheel serves every machine.
    wheel = ["--python-version=3.11", *(f"--platform=manylinux_2_{n}_x86_64" for n in (28, 34))]
    output_of("-m", "pip", "download", "--no-deps", *wheel, "--dest", folder, pin)
    (path,) = folder.glob("*.whl")
    script = Path(__file__).with_name("tensorrt_rehearsal.py")
    return json.loads(output_of(script, path, tensorrt, "640x480", *names))


@pytest.fixture(scope="module")
def rehearsals(tmp_path_factory):
    names = [*GRAPHS, "no_converter", "bad_layer", "uneven_pooling"]
    with ThreadPoolExecutor() as pool:
        running = {
            release: pool.submit(
                rehearse, tmp_path_factory.mktemp("wheel"), f"torch-tensorrt=={release}", trt, names
            )
            for release, trt in RELEASES.items()
        }
        return {release: each.result() for release, each in running.items()}


@pytest.fixture(params=RELEASES)
def reports(request, rehearsals):
    return rehearsals[request.param]


@pytest.mark.parametrize("name", GRAPHS)
def test_every_operator_converts_and_the_whole_graph_becomes_one_engine(reports, name):
    assert "refused" not in reports[name], reports[name]["refused"]
    assert reports[name]["bytes"] > 0


@pytest.mark.parametrize("name", GRAPHS)
def test_the_layers_that_tensorrt_is_given_compute_what_torch_does(reports, name):
    assert "difference" in reports[name], reports[name].get("not_evaluated")
    assert reports[name]["difference"] < 1


def test_our_convolutions_are_float16_and_the_rest_keeps_all_of_float32(reports):
    for name in set(GRAPHS) & set(OURS):
        assert reports[name]["convolutions"] == ([] if name in WITHOUT_WEIGHTS else ["HALF"])
        assert not reports[name]["tf32"]


def test_an_operator_without_a_converter_is_refused_by_name(reports):
    assert "median" in reports["no_converter"]["refused"]
    assert "\n" not in reports["no_converter"]["refused"]


def test_a_layer_that_tensorrt_does_not_allow_is_refused(reports):
    assert "windowSize" in reports["bad_layer"]["refused"]


def test_a_converter_that_is_silently_wrong_would_be_noticed(rehearsals):
    assert rehearsals["2.8.0"]["uneven_pooling"]["difference"] > 1


def test_every_option_is_known_but_for_the_one_that_became_the_only_way(rehearsals):
    assert rehearsals["2.8.0"]["veil"]["ignored"] == []
    assert rehearsals["2.15.0"]["veil"]["ignored"] == ["use_explicit_typing"]


def test_torch_tensorrt_rtx_builds_an_engine_that_computes_what_torch_does(tmp_path):
    report = rehearse(tmp_path, "torch-tensorrt-rtx==2.13.0", "1.7.1", ["estimator"])["estimator"]
    assert report["bytes"] > 0
    assert report["difference"] < 1
