"""Notice a mistyped launch argument, which `ros2 launch` takes without a word."""

import difflib
from collections.abc import Collection, Iterable

# Those that launch itself reads.
BUILT_IN = (
    "launch-prefix",
    "launch-prefix-filter",
    "emulate_tty",
    "sigterm_timeout",
    "sigkill_timeout",
    "ros_namespace",
)


def complaints(
    given: Iterable[str], ours: Collection[str], others: Collection[str] | None
) -> list[str]:
    """Describe each name that is not an argument. `others` are those of other launch files, if any.

    Such a file may read arguments that it does not declare. So where there is one, only a name
    that resembles one of ours counts as a mistake.
    """
    found = []
    for name in sorted(set(given) - {*ours, *(others or ()), *BUILT_IN}):
        if close := difflib.get_close_matches(name.lower(), ours, n=1, cutoff=0.8):
            found.append(f"{name} is not a launch argument. Did you mean {close[0]}?")
        elif others is None:
            found.append(f"{name} is not a launch argument. Known: {', '.join(ours)}.")
    return found
