#!/usr/bin/env bash
# Install as docs/install.md says, beside the library versions of Ubuntu 22.04 and ROS 2 Humble,
# and run the flight path and the methods there. It needs micromamba, and `make setup`.
#   scripts/check_robot.sh [PYTEST ARGUMENT...]
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# This stands for the system. torch is conda-forge's, since PyPI's brings gigabytes of CUDA.
micromamba create --quiet --yes --prefix "$scratch/system" --channel conda-forge \
  python=3.10 'pytorch=2.8.*=cpu_generic*' numpy=1.26.4 pip
"$scratch/system/bin/python" -m pip install --quiet --no-deps \
  opencv-python-headless==4.5.4.60 coverage==6.2

"$scratch/system/bin/python" -m venv --system-site-packages "$scratch/venv"
python=$scratch/venv/bin/python
scripts/install.sh "$python" test --quiet --no-compile --editable
"$python" - <<'PYTHON'
import coverage, cv2, numpy, torch

versions = coverage.__version__, cv2.__version__, numpy.__version__, torch.__version__[:3]
assert versions == ("6.2", "4.5.4", "1.26.4", "2.8"), f"installing left {versions}"
PYTHON

export XDG_CACHE_HOME=$scratch/cache
.venv/bin/python scripts/flight_path.py --save "$scratch/frames.npz"
"$python" scripts/flight_path.py --compare "$scratch/frames.npz"
if [ $# = 0 ]; then
  # The test that is left out decodes a 1x1 picture, which OpenCV 4.5.4 cannot convert.
  set -- test/test_{installation,portable_forms,encodings,methods,exported}.py \
    -k 'not padding_and_byte_order'
fi
PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "$python" -m pytest --quiet -o cache_dir="$scratch/pytest" "$@"
