"""One description for pip and for colcon."""

from glob import glob

from setuptools import find_packages, setup

NAME = "ros_weather_restore"
X86_LINUX = "sys_platform == 'linux' and platform_machine == 'x86_64'"
RECORDINGS = [
    "av>=17.1",
    "jinja2",
    "lz4",
    "matplotlib",
    "mcap>=1.7",
    "rosbags>=0.11,<0.12",
    "ruamel.yaml",
    "zstandard",
]
EVALUATION = ["matplotlib", "pycocotools", "ruamel.yaml", "scikit-image", "transformers>=5.20"]
SHIPPED = ("launch", "config", "models", "samples", "examples")

setup(
    name=NAME,
    version="0.1.0",
    description="Remove haze, rain and snow from a ROS 2 camera topic in real time",
    license="Apache-2.0",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={NAME: ["py.typed", "backends/cpu/portable/*", "recordings/reports/templates/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *((f"share/{NAME}/{folder}", glob(f"{folder}/*.*")) for folder in SHIPPED),
    ],
    python_requires=">=3.10",
    # NumPy and torch have no bounds, so that pip keeps a robot's own. OpenCV is an extra: pip
    # cannot see one from apt or JetPack, and would hide it behind a wheel that demands NumPy 2.
    install_requires=[
        "llvmlite>=0.50",  # It reads the kernels' portable forms, which an older LLVM cannot.
        "numba",
        "numpy",
        "openvino>=2025.1",
        "pillow>=11",
        "safetensors>=0.4",
        "simplejpeg>=1.7",
        "torch",
        "tqdm",
    ],
    extras_require={
        "opencv": ["opencv-python-headless"],
        "recordings": RECORDINGS,
        "training": ["huggingface_hub"],
        "evaluation": EVALUATION,
        "test": ["hypothesis", "onnx", "psutil", "pytest", "pyyaml", *RECORDINGS, *EVALUATION],
        "dev": ["dllist", "mypy", "packaging", "ruff", f"tensorrt-rtx; {X86_LINUX}"],
        # Real rclpy and Fast DDS for a machine without ROS. A robot uses its own.
        "ros-wheels": [
            f"{wheel}; {X86_LINUX}"
            for wheel in ("ros-rclpy[fastrtps]", "ros-diagnostic-msgs", "ros-sensor-msgs")
        ],
    },
    entry_points={"console_scripts": [f"weather-restore = {NAME}.cli.main:main"]},
)
