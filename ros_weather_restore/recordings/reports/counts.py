"""What became of a recording's frames, with each frame counted once."""

from collections import Counter

from ros_weather_restore.result import UNKNOWN, Result

RESTORED, CLEAR, UNUSABLE = "restored", "clear", "unusable"
LEFT_IN_WEATHER = "left in weather"


class FrameCounts:
    """Frames by `fate`, and the restored ones by the stages that ran."""

    def __init__(self) -> None:
        self.fates: Counter[str] = Counter()
        self.stages: Counter[str] = Counter()
        self.restored_but_unusable = 0

    def add(self, result: Result) -> None:
        """Count a frame."""
        self.fates[fate(result)] += 1
        if result.applied:
            self.stages[" and ".join(result.applied)] += 1
            self.restored_but_unusable += not result.usable

    def rows(self) -> list[tuple[str, int, str]]:
        """Return each fate with its count and details; the rarer two only if they occur."""
        stages = [f"{count} for {names}" for names, count in self.stages.most_common()]
        if self.restored_but_unusable:
            stages.append(f"{self.restored_but_unusable} of them still unusable")
        details = {RESTORED: ", ".join(stages), UNKNOWN: "not measured"}
        fates = [RESTORED, CLEAR, UNUSABLE]
        fates += [each for each in (UNKNOWN, LEFT_IN_WEATHER) if self.fates[each]]
        return [(each, self.fates[each], details.get(each, "")) for each in fates]

    def __str__(self) -> str:
        return ", ".join(
            f"{count} {name} ({detail})" if detail else f"{count} {name}"
            for name, count, detail in self.rows()
        )


def fate(result: Result) -> str:
    """Say what became of a frame. `--weather off`, for one, leaves frames in their weather."""
    if result.applied:
        return RESTORED
    if not result.measured:
        return UNKNOWN
    if not result.usable:
        return UNUSABLE
    return CLEAR if result.weather.label == "clear" else LEFT_IN_WEATHER
