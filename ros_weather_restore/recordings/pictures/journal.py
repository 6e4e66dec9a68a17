"""What a folder run has written so far, so that it can go on after it is killed."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ros_weather_restore.recordings.staging import writing

NAME = ".weather-restore.jsonl"


class Journal:
    """A hidden file in the output folder: a line for the run, and then one for each picture.

    `run` is all that decides the outputs besides the pictures. Another run's journal is ignored.
    """

    def __init__(self, folder: Path, run: dict[str, Any]) -> None:
        self._folder, self._path = folder, folder / NAME
        self._heading = json.dumps(run)
        self._entries: dict[str, dict[str, Any]] = {}
        lines = self._path.read_bytes().splitlines() if self._path.is_file() else []
        self._begun = lines[:1] == [self._heading.encode()]
        self.of_another_run = bool(lines) and not self._begun
        if self._begun:
            for line in lines[1:]:
                with suppress(ValueError):  # The kill may have cut a line short.
                    entry = json.loads(line)
                    self._entries[entry["name"]] = entry

    def wrote(self, name: str, source: Path) -> bool:
        """Whether the output `name` is the one written from `source`, and neither has changed."""
        entry, output = self._entries.get(name), self._folder / name
        if entry is None or not output.is_file() or entry["source"] != _version(source):
            return False
        return entry["sha256"] == hashlib.sha256(output.read_bytes()).hexdigest()

    def had_fault(self, name: str) -> bool:
        """Whether a fault was named for a picture that was written nonetheless."""
        return self._entries[name]["fault"]

    def record(self, name: str, source: Path, data: bytes, *, fault: bool) -> None:
        """Note an output just before it is written, so that none is ever unaccounted for."""
        digest = hashlib.sha256(data).hexdigest()
        entry = {"name": name, "source": _version(source), "sha256": digest, "fault": fault}
        with writing(self._folder / name):
            if not self._begun:
                self._folder.mkdir(parents=True, exist_ok=True)
                self._path.write_text(self._heading)
                self._begun = True
            with self._path.open("a") as file:
                file.write("\n" + json.dumps(entry))

    def remove(self) -> None:
        """End the run: from now on its outputs are files like any other."""
        self._path.unlink(missing_ok=True)


def _version(source: Path) -> list[int]:
    status = source.stat()
    return [status.st_size, status.st_mtime_ns]
