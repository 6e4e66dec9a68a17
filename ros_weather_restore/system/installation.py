"""Say how to install a package that cannot be imported."""

import shlex
import sys


def install_advice(extra: str = "") -> str:
    """Name the script, since pip by itself would replace a robot's NumPy, and so break its ROS."""
    command = f"scripts/install.sh {shlex.quote(sys.executable)} {extra}".strip()
    return f"In the project's folder, run: {command}"


def explain(error: ModuleNotFoundError) -> str:
    """Return a message that names the package, the interpreter that lacks it, and the fix."""
    package = (error.name or "").partition(".")[0]
    if package in ("rclpy", "rcl_interfaces") or package.endswith("_msgs"):
        fix = "Source your ROS 2 installation, or use the environment that `make setup` creates."
    elif package == "cv2":
        fix = f"A robot takes python3-opencv from apt. Others need a wheel. {install_advice()}"
    else:
        fix = (
            "If it is in a virtual environment, activate that and build with "
            f"`python -m colcon build`. Otherwise install it. {install_advice()}"
        )
    return f"{sys.executable} cannot import {package}. {fix}"
