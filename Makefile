# make demo    stream haze, rain and snow through the node, and save a before/after picture
# make test    lint, types and tests
# make setup   only create .venv
# make portable   renew the CPU's portable forms, after a change to a network's or kernel's code

# A sourced ROS needs its own Python. Otherwise take the newest that rclpy has wheels for.
NEWEST := python$(file < .python-version)
PYTHON ?= $(if $(ROS_DISTRO),python3,$(shell command -v $(NEWEST) || echo python3))
BIN := .venv/bin
LOCK := requirements.lock

.PHONY: demo test lint setup portable lock clean

demo: .venv/.demo
	$(BIN)/weather-restore demo

# A sourced ROS brings pytest plugins of its own, which newer pytest refuses.
test: lint
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(BIN)/python -m pytest

lint: .venv/.all
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

setup: .venv/.all

.venv/.demo: EXTRAS := recordings
.venv/.all: EXTRAS := training,test,dev
.venv/.demo .venv/.all: setup.py $(LOCK)
ifdef ROS_DISTRO
	$(PYTHON) -m venv --system-site-packages .venv
	scripts/install.sh $(BIN)/python $(EXTRAS) --editable
else
	@$(PYTHON) -c 'import os, sys; sys.exit(0 if (3, 10) <= sys.version_info < (3, 15) \
	  and os.uname()[::4] == ("Linux", "x86_64") else "The rclpy wheels need x86-64 Linux and \
	Python 3.10 to 3.14. Source your ROS 2 first, or install $(NEWEST).")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint $(LOCK) --editable '.[opencv,ros-wheels,$(EXTRAS)]'
endif
	touch .venv/COLCON_IGNORE $@

portable:
	PYTHONPATH=. $(BIN)/python scripts/make_portable.py

# Needs uv. It keeps the pins that still fit; add UV_FLAGS=--upgrade to move them.
lock:
	uv pip compile setup.py --all-extras --universal --python-version 3.10 --no-annotate \
	  --custom-compile-command 'make lock' --quiet --output-file $(LOCK) $(UV_FLAGS)

clean:
	rm -rf .venv demo_output
