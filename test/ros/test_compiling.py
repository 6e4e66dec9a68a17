"""What the node says while an engine is on its way, or cannot be had."""

from ros_weather_restore.ros.scheduler import COMPILING, HUNG, SHEDDING

BUILDING = {"build_engines": True, "max_latency_ms": 300}


def test_a_slow_compiler_is_named_and_not_taken_for_a_hung_stage(fly, tmp_path):
    flight = fly(BUILDING, fault="slow_compiler", env={"XDG_CACHE_HOME": str(tmp_path)})
    flight.answer(lambda status: status["skipped"] == COMPILING)
    flight.stream(lambda: flight.report(f"{COMPILING}: "))
    # More frames than come in the time after which a stage is taken to hang.
    flight.stream(lambda: flight.listener.frames > 80, flight.live_frames())
    reasons = [status["skipped"] for status in list(flight.listener.statuses.values())]
    assert not [reason for reason in reasons if reason.startswith((HUNG, SHEDDING))]

    flight.break_with("")
    flight.restored()
    assert flight.healthy_report()["pending"] == ""


def test_an_engine_that_cannot_be_built_is_a_warning(fly, tmp_path):
    flight = fly(BUILDING, fault="broken_compiler", env={"XDG_CACHE_HOME": str(tmp_path)})
    flight.restored()
    flight.stream(lambda: flight.report("plain torch stands in"))
    assert "VeilRemover: out of cheese" in flight.listener.diagnostics["message"]
