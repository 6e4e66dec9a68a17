#!/usr/bin/env bash
# Run the flight path on an emulated Raspberry Pi 5, and compare its frames with this machine's.
# It needs micromamba, `make setup`, and Debian's qemu-user-static and libc6-arm64-cross.
#   scripts/check_arm.sh [FOLDER]        A folder keeps the Arm environment for the next run.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
arm=$(realpath "${1:-$scratch/arm}")

if [ ! -x "$arm/bin/emulated-python" ]; then
  micromamba create --quiet --yes --prefix "$arm" --platform linux-aarch64 --channel conda-forge \
    python=3.10 libstdcxx
  wheels=(
    .venv/bin/python -m pip install --quiet --no-compile --only-binary=:all: --python-version=3.10
    --no-warn-conflicts --target="$arm/lib/python3.10/site-packages" --platform=manylinux2014_aarch64
    --platform=manylinux_2_{27,28,31,35}_aarch64
  )
  # pip would choose torch's dependencies for this machine, which means CUDA. So they are named.
  "${wheels[@]}" --no-deps torch==2.8.0
  "${wheels[@]}" filelock fsspec jinja2 networkx sympy typing-extensions \
    numpy==1.26.4 opencv-python-headless==4.6.0.66 numba openvino pillow safetensors simplejpeg tqdm
  # Python takes the script for its own executable, so child processes are emulated too.
  cat >"$arm/bin/emulated-python" <<SCRIPT
#!/bin/sh
exec qemu-aarch64-static -cpu cortex-a76 -L /usr/aarch64-linux-gnu \\
  -0 "\$0" "$arm/bin/python3.10" "\$@"
SCRIPT
  chmod +x "$arm/bin/emulated-python"
fi

export XDG_CACHE_HOME=$scratch/cache PYTHONPATH=$PWD
.venv/bin/python scripts/flight_path.py --save "$scratch/frames.npz"
"$arm/bin/emulated-python" scripts/flight_path.py --compare "$scratch/frames.npz"
