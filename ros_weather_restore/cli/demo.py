"""`weather-restore demo`: haze, rain and snow through the node, over DDS."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ros_weather_restore.cli.options import parser_for
from ros_weather_restore.imaging.pixels import Pixels
from ros_weather_restore.messages.topics import GAUGES

FILM_FRAME_MS = 66  # Half speed, so that the eye can follow.


def main(argv: list[str]) -> int:
    """Print a line for each scene, and save the pictures side by side."""
    parser = parser_for("demo")
    parser.add_argument("-o", "--output", type=Path, default=Path("demo_output"), help="a folder")
    picture = parser.parse_args(argv).output / "before_after.png"
    picture.parent.mkdir(parents=True, exist_ok=True)

    from ros_weather_restore.ros.tools.demo import Demo
    from ros_weather_restore.ros.tools.rig import Rig

    print("Playing 640x480 at 30 Hz through the node. The first run also compiles its engines.")
    print("scene           label    haze  rain  snow  removed    restored  latency", flush=True)
    rows = []
    with Rig() as rig:
        for scene in Demo(rig).scenes():
            status, name = scene.status, "real" if scene.name == "haze" else "synthetic"
            title, applied = f"{name} {scene.name}", status["applied"] or "nothing"
            gauges = "  ".join(f"{float(status[key]):.2f}" for key in GAUGES)
            print(
                f"{title:15} {status['label']:8} {gauges}  {applied:10} "
                f"{scene.restored_hz:5.1f} Hz {scene.latency_ms:5.1f} ms",
                flush=True,
            )
            rows.append(
                [
                    np.hstack([_titled(a, f"camera: {title}"), _titled(b, f"removed: {applied}")])
                    for a, b in scene.pairs
                ]
            )
    first, *others = (Image.fromarray(np.vstack(each)) for each in zip(*rows, strict=False))
    first.save(picture)
    film = picture.with_suffix(".webp")
    first.save(film, save_all=True, append_images=others, duration=FILM_FRAME_MS, quality=70)
    print(f"Backend: {status['backend']}. Saved {picture}, and in motion {film}")
    return 0


def _titled(rgb: Pixels, title: str) -> Pixels:
    bar = np.full((30, rgb.shape[1], 3), 24, np.uint8)
    cv2.putText(bar, title, (8, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (240,) * 3, 1, cv2.LINE_AA)
    return np.vstack([bar, rgb])
