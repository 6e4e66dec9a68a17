"""Make models/fog_density.json."""

import argparse
import json
from pathlib import Path

from ros_weather_restore.evaluation.fog import Gaussian
from ros_weather_restore.evaluation.tables import progress
from ros_weather_restore.recordings.pictures.reader import list_pictures, read_picture
from ros_weather_restore.system.paths import write_whole


def main() -> None:
    """Fit the models to a folder of clear photos and a folder of foggy ones."""
    parser = argparse.ArgumentParser(description=main.__doc__)
    for name in ("clear", "foggy", "output"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    stored = {}
    for name in ("clear", "foggy"):
        files = list_pictures(getattr(arguments, name), recursive=True)
        model = Gaussian.fit(map(read_picture, progress(files, name)))
        stored[name] = {key: values.round(9).tolist() for key, values in vars(model).items()}
    write_whole(arguments.output, json.dumps(stored).encode() + b"\n")


if __name__ == "__main__":
    main()
