"""Run a node of our own on the real camera for a few seconds, and judge what it delivers."""

import time
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ros_weather_restore.cli.checks import machine
from ros_weather_restore.cli.checks.machine import Finding
from ros_weather_restore.ros import advice, sockets
from ros_weather_restore.ros.advice import Link
from ros_weather_restore.ros.options import NodeSettings
from ros_weather_restore.ros.process import middleware
from ros_weather_restore.ros.scheduler import FALLBACKS
from ros_weather_restore.ros.tools.listener import Listener, wait_for
from ros_weather_restore.ros.tools.rig import QUIET, Rig
from ros_weather_restore.settings import Settings

WARM_UP_S = 3.0
LEAST_DELIVERY = 0.95
COUNTS = ("published", "lost", "bad", "superseded", "undecoded")


def preflight(
    topic: str, seconds: float, settings: Settings, node_settings: NodeSettings
) -> Iterator[Finding]:
    """Yield findings on delivery, latency, fallbacks and engines. Nothing is compiled."""
    topic = f"/{topic.lstrip('/')}"
    parameters = {**settings.as_dict(), **node_settings.as_dict(), "build_engines": False}
    with Rig(private=False) as rig:
        listener = Listener(rig.node)
        node = rig.start(parameters=parameters, ros_args=["-r", f"image:={topic}", *QUIET])
        wait_for(lambda: "backend" in listener.diagnostics, "the node to load", alive=[node])
        time.sleep(WARM_UP_S)
        before = listener.diagnostics
        listener.forget()
        time.sleep(seconds)
        after = listener.diagnostics
    if not listener.picture or not listener.statuses:
        yield Finding("FAIL", "camera", after["message"])
        return
    width, height = listener.picture.width, listener.picture.height
    yield Finding(
        "ok", "camera", f"{after['subscribed']}: {width}x{height} at {after['received_hz']} Hz"
    )
    yield _delivery(listener, before, after)
    yield from _service(list(listener.statuses.values()), after, settings)
    yield machine.engines(settings, width, height)


def _delivery(listener: Listener, before: dict[str, str], after: dict[str, str]) -> Finding:
    counts = {key: int(after[key]) - int(before[key]) for key in COUNTS}
    # The last picture may have been on its way when the node was stopped.
    arrived = min((listener.pictures + 1) / max(listener.frames - counts["undecoded"], 1), 1)
    fraction = arrived * counts["published"] / max(sum(counts.values()), 1)
    measured = after["loss_measured"] == "true"
    if not measured:
        del counts["lost"]
    text = f"{fraction:.0%} of frames; " + ", ".join(f"{n} {key}" for key, n in counts.items())
    datagrams = int(after.get("dropped_datagrams", 0)) - int(before.get("dropped_datagrams", 0))
    if datagrams:
        text += f", and frames lost in transport: the kernel dropped {datagrams} datagrams"
    elif not measured:
        text += f". {middleware()} cannot tell how many never arrived"
    if datagrams or fraction < LEAST_DELIVERY:
        # The node knows the camera's QoS and its own settings, so its advice is the one that fits.
        fix = listener.last_fault or advice.against_loss(Link(middleware(), sockets.buffer_bytes()))
        return Finding("FAIL", "delivery", text, fix)
    if not measured:
        return Finding("warn", "delivery", text, "compare the rate above with the camera's own")
    return Finding("ok", "delivery", text)


def _service(
    statuses: list[dict[str, str]], report: dict[str, str], settings: Settings
) -> Iterator[Finding]:
    median, worst = np.percentile([float(each["latency_ms"]) for each in statuses], [50, 99])
    ran = Counter(each["applied"] or "no stage" for each in statuses).most_common(1)[0][0]
    is_idle = ran == "no stage" and settings.weather != "rain"
    hint = "; add --weather rain to time the worst case" if is_idle else ""
    yield Finding("ok", "latency", f"median {median:.1f} ms, 99% {worst:.1f} ms, with {ran}{hint}")

    passed = [each["skipped"] for each in statuses if each["skipped"].startswith(FALLBACKS)]
    backends = {each["backend"] for each in statuses} - {""}
    unused = machine.gpu() if settings.backend == "auto" else Finding("ok", "GPU", "")
    if passed:
        text = f"{len(passed)} frames went out unrestored: {passed[-1]}"
        fix = f"raise max_latency_ms, or {advice.against_overload(settings, report['backend'])}"
        yield Finding("FAIL", "fallback", text, fix)
    elif backends - {report["backend"]} or "failed" in report["backend_reason"]:
        text = f"frames ran on {', '.join(backends)}: {report['backend_reason']}"
        yield Finding("FAIL", "fallback", text, report["pending"])
    elif unused.level != "ok":
        yield Finding("FAIL", "fallback", unused.text, f"{unused.fix}, or name a --backend")
    else:
        yield Finding("ok", "fallback", f"none; backend {report['backend']}")
