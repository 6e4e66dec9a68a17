"""What the node publishes, over real DDS."""

import json
import time

import cv2
import numpy as np
import pytest
from lifecycle_msgs.srv import GetState
from rcl_interfaces.srv import DescribeParameters
from ros_kit import HAZY, pixels
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Float32, String

import ros_weather_restore
from ros_weather_restore.ros.messages import latched_qos
from ros_weather_restore.ros.options import OPTIONS
from ros_weather_restore.ros.tools.listener import stamp_ns
from ros_weather_restore.synthesis import scenes

FLIGHT = {"topic": "front/image_raw", "ros_args": ["-r", "image:=front/image_raw"]}


def test_a_hazy_frame_comes_out_restored_with_its_header_and_size(flight):
    image, status = flight.restored()
    assert (image.header.frame_id, image.width, image.height) == ("camera", 160, 120)
    assert pixels(image).std() > HAZY.std()
    assert list(status) == [
        *("label", "confidence", "haze_density", "rain_intensity", "snow_intensity"),
        *("visibility", "applied", "skipped", "usable", "backend", "dropped", "latency_ms"),
        *("reading_age_ms", "level", "message"),
    ]
    assert (status["applied"], status["skipped"], status["usable"]) == ("haze", "", "true")


@pytest.mark.parametrize(
    ("encoding", "size"), [("bgr8", (161, 121)), ("mono8", (99, 64)), ("bgra8", (320, 180))]
)
def test_size_and_encoding_may_change_mid_stream(flight, encoding, size):
    image, _ = flight.restored(flight.message(scenes.clip("haze", size)[0], encoding))
    assert (image.encoding, image.width, image.height) == (encoding, *size)


def test_real_haze_behind_propellers_and_text_is_restored_and_measured(flight):
    (hazy,) = scenes.clip("haze")
    shown = hazy.copy()
    blades = np.array([[(0, 20), (220, 90), (0, 75)], [(640, 0), (430, 70), (640, 60)]])
    cv2.fillPoly(shown, blades, (20, 20, 24))
    for colour, thickness in (((0, 0, 0), 6), ((255, 255, 255), 2)):
        cv2.putText(shown, "ALT 84 m", (20, 450), cv2.FONT_HERSHEY_DUPLEX, 1, colour, thickness)
    image, status = flight.restored(flight.message(shown))
    assert (status["label"], status["applied"], status["usable"]) == ("haze", "haze", "true")
    assert pixels(image)[100:400].std() > 1.2 * hazy[100:400].std()
    plain = ros_weather_restore.Restorer("off", build_engines=False)(hazy).weather
    assert float(status["haze_density"]) == pytest.approx(plain.haze_density, abs=0.1)
    assert float(status["visibility"]) > 0.85


def test_mono16_passes_through_untouched(flight):
    data = np.arange(48, dtype=">u2").tobytes()
    sent = Image(height=6, width=8, step=16, encoding="mono16", is_bigendian=1, data=data)
    image, status = flight.answer(message=sent)
    assert (image.encoding, image.is_bigendian, bytes(image.data)) == ("mono16", 1, data)
    assert "bit_depth" in status["skipped"]


def test_twelve_bit_bayer_is_found_reported_and_restored(flight):
    data = (HAZY[..., 1].astype("<u2") * 16).tobytes()
    sent = Image(height=120, width=160, step=320, encoding="bayer_rggb16", data=data)
    image, _ = flight.restored(sent)
    assert pixels(image).mean() > 50
    flight.stream(lambda: flight.listener.diagnostics.get("bit_depth") == "12", [sent])


def test_the_side_topics_carry_the_frame_and_its_weather(flight):
    compressed = flight.collect(CompressedImage, "restored/image/compressed")
    transmission = flight.collect(Image, "weather/transmission")
    gauges = [
        flight.collect(Float32, f"weather/{name}")
        for name in ("haze_density", "rain_intensity", "snow_intensity")
    ]
    flight.stream(lambda: compressed and transmission and all(gauges))
    image, status = flight.restored()
    decoded = cv2.imdecode(np.frombuffer(compressed[-1].data, np.uint8), cv2.IMREAD_COLOR)
    assert compressed[-1].format == "rgb8; jpeg compressed bgr8"
    assert np.abs(decoded[..., ::-1].mean((0, 1)) - pixels(image).mean((0, 1))).max() < 8
    assert transmission[-1].encoding == "mono8"
    assert gauges[0][-1].data == pytest.approx(float(status["haze_density"]), abs=0.1)


def test_a_calibration_latched_once_goes_out_with_each_frames_stamp(flight):
    matrix = [500.0, 0.0, 80.0, 0.0, 500.0, 60.0, 0.0, 0.0, 1.0]
    camera = flight.rig.node.create_publisher(CameraInfo, "front/camera_info", latched_qos())
    camera.publish(CameraInfo(width=160, height=120, k=matrix))
    infos = flight.collect(CameraInfo, "restored/camera_info")
    flight.stream(lambda: infos and stamp_ns(infos[-1]) in flight.listener.delays_ms)
    assert infos[-1].k.tolist() == matrix


def test_the_preview_fits_a_300_kbit_link(flight):
    previews = flight.collect(CompressedImage, "weather/preview/compressed")
    raw = flight.collect(Image, "weather/preview")
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    flight.stream(lambda: len(previews) > 5 and raw, [flight.message(noise)])
    seconds = (stamp_ns(previews[5]) - stamp_ns(previews[1])) / 1e9
    assert 8 * sum(len(each.data) for each in previews[2:6]) / max(seconds, 2) < 300_000
    assert seconds > 1.5
    assert raw[-1].width == 640


def test_diagnostics_give_rates_latency_and_backend(flight):
    report = flight.healthy_report()
    assert float(report["latency_median_ms"]) > 0
    assert report["backend"] in ("cpu", "cuda", "tensorrt")


def test_live_parameters_take_effect_and_are_latched(flight):
    assert flight.set(weather=False, strength=1).successful  # As YAML reads `off` and `1`.
    image, _ = flight.answer(lambda status: status["skipped"] == "weather is off")
    assert np.array_equal(pixels(image), HAZY)
    infos = flight.collect(String, "weather/info", latched_qos())
    flight.wait(lambda: infos and json.loads(infos[-1].data)["parameters"]["weather"] == "off")
    info = json.loads(infos[-1].data)
    assert info["version"] == ros_weather_restore.__version__
    assert len(info["weights"]["haze"]) == 64

    assert flight.set(weather="Haze", bypass=True).successful
    image, _ = flight.answer(lambda status: status["skipped"] == "bypass")
    assert np.array_equal(pixels(image), HAZY)
    assert flight.set(weather="rain", tier="quality", bypass=False).successful
    flight.answer(lambda status: "rain" in status["applied"])
    assert flight.set(weather="haze", tier="fast").successful


@pytest.mark.parametrize(
    "change", [{"strength": 2}, {"strength": 1.5}, {"tier": "best"}, {"threads": 3}]
)
def test_one_bad_value_refuses_the_whole_batch(flight, change):
    result = flight.set(bypass=True, **change)
    assert not result.successful
    assert next(iter(change)) in result.reason
    assert flight.answer()[1]["skipped"] != "bypass"


def test_parameters_are_described(flight):
    described = flight.call(DescribeParameters, "describe_parameters", names=[*OPTIONS]).descriptors
    assert all(each.description for each in described)
    live = {each.name for each in described if not each.read_only}
    assert live >= {"weather", "strength", "sensitivity", "tier", "bypass"}
    assert live >= {"max_latency_ms", "max_rate_hz"}
    assert live.isdisjoint({"backend", "models", "threads", "transport", "bit_depth"})


def test_the_lifecycle_stops_and_restarts_the_stream_and_survives_a_wrong_request(flight):
    change = flight.change_state
    assert not change("CONFIGURE")
    assert change("DEACTIVATE")
    flight.wait(lambda: flight.report("inactive"))
    stamp = flight.camera.send(flight.message())
    time.sleep(0.3)
    assert stamp not in flight.listener.statuses
    assert all(map(change, ["CLEANUP", "CONFIGURE", "ACTIVATE"]))
    assert flight.call(GetState, "get_state").current_state.label == "active"
    flight.restored()
