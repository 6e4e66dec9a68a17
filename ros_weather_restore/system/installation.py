"""Say how to install a package that the flight path cannot import."""

import sys

_ROS = "Source your ROS 2 installation, or use the environment that `make setup` creates."
_OPENCV = 'Install python3-opencv from apt, or in the project folder run: pip install ".[opencv]"'
_OTHER = (
    "If it is in a virtual environment, activate that and build with `python -m colcon build`. "
    "If not, in the project's folder run: pip install ."
)


def explain(error: ModuleNotFoundError) -> str:
    """Return a message that names the package, the interpreter that lacks it, and the fix."""
    package = (error.name or "").partition(".")[0]
    if package in ("rclpy", "rcl_interfaces") or package.endswith("_msgs"):
        fix = _ROS
    elif package == "cv2":
        fix = _OPENCV
    else:
        fix = _OTHER
    return f"{sys.executable} cannot import {package}. {fix}"
