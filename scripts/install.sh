#!/usr/bin/env bash
# Install this checkout with the NumPy, OpenCV and torch that an interpreter has held in place:
# pip fails rather than change one of them.
#   scripts/install.sh [PYTHON [EXTRA,... [PIP OPTION...]]]
set -euo pipefail
python=${1:-python3}
extras=${2:-}
project=$(cd "$(dirname "$0")/.." && pwd)

held=$(mktemp)
trap 'rm -f "$held"' EXIT
"$python" -m pip list --format=freeze | sed -nE '/^(numpy|opencv[^=]*|torch[^=]*)==/Ip' >"$held"
# The one exception is a NumPy that is too old, as in Ubuntu 22.04. What was built for it, such as
# apt's OpenCV and ROS, works with 1.26, but not with 2.
sed -i -E 's/^numpy==1\.(1[0-9]|2[0-5])\..*/numpy==1.26.4/I' "$held"
"$python" -c 'import cv2' 2>/dev/null || extras=opencv${extras:+,$extras}
"$python" -m pip install --constraint "$held" "${@:3}" "$project${extras:+[$extras]}"
