"""Fixtures that the tests share. Photos come from scikit-image and from samples/."""

import os

import pytest

from ros_weather_restore.system.paths import cache_folder

# Downloads stay in the user's cache, although the tests move XDG_CACHE_HOME into the checkout.
os.environ.setdefault("HF_HOME", str(cache_folder().parent / "huggingface"))


@pytest.fixture(scope="session", autouse=True)
def engine_cache(request):
    """Keep the tests' engines out of the user's cache, and keep them from run to run."""
    os.environ["XDG_CACHE_HOME"] = str(request.config.cache.mkdir("engines"))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty engine cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "ros_weather_restore"
