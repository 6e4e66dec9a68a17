"""The lifecycle node: it wires parameters, topics and the scheduler together."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import rosgraph_msgs.msg
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import ChangeState
from rclpy.clock import Clock, ClockType
from rclpy.context import Context
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.subscription import Subscription
from std_msgs.msg import Header, String

from ros_weather_restore import __version__
from ros_weather_restore.errors import SettingsError
from ros_weather_restore.messages.outputs import diagnostic_array
from ros_weather_restore.messages.topics import ERROR, OK, WARN
from ros_weather_restore.ros import parameters
from ros_weather_restore.ros.health import Health
from ros_weather_restore.ros.heartbeat import BEAT_S
from ros_weather_restore.ros.inputs import Inputs
from ros_weather_restore.ros.messages import latched_qos, status_qos
from ros_weather_restore.ros.options import NODE_NAME, NodeSettings
from ros_weather_restore.ros.outputs import Outputs
from ros_weather_restore.ros.scheduler import LOADING, Scheduler
from ros_weather_restore.ros.sim_clock import SeldomCallbacks
from ros_weather_restore.ros.worker import Worker
from ros_weather_restore.settings import Settings, Value


class WeatherRestoreNode(LifecycleNode):
    """Configuring loads the models, and activating subscribes to the camera."""

    def __init__(self, overrides: Mapping[str, Value], context: Context) -> None:
        """Unlike `-p`, `overrides` beat every section of a parameter file."""
        self._worker: Worker | None = None
        self._scheduler: Scheduler | None = None
        super().__init__(
            NODE_NAME,
            context=context,
            parameter_overrides=[Parameter(name, value=value) for name, value in overrides.items()],
        )
        try:
            self._set_up()
        except Exception:
            self.destroy_node()  # The process may go on, for other cameras.
            raise

    def _set_up(self) -> None:
        self._values = parameters.declare(self)
        self._settings = NodeSettings.pick(self._values)
        name = f"{self.get_namespace().rstrip('/')}/{self.get_name()}"
        self._health = Health(self._log)
        self._inputs = Inputs(self, self._settings, self._health)
        self._outputs = Outputs(self, self._inputs, self._health, name)
        parameters.refuse_unknown(self, self._inputs.qos_parameters)
        parameters.on_change(self, self._change)

        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", status_qos())
        self._info = self.create_publisher(String, "weather/info", latched_qos())
        self._announced: dict[str, Any] = {}
        # Sim time may stand still, and diagnostics must not.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(1.0, self._report, clock=steady)
        self.create_timer(BEAT_S, self._outputs.heartbeat.beat, clock=steady)
        self._refuse_invalid_transitions()
        if self._settings.autostart:
            for trigger in (self.trigger_configure, self.trigger_activate):
                if trigger() != TransitionCallbackReturn.SUCCESS:
                    raise SettingsError("the node could not start; the line above says why.")

    @property
    def failure(self) -> BaseException | None:
        """What stopped the models from loading; the node is of no use without them."""
        loading = self._worker.loading if self._worker else None
        return loading.exception() if loading and loading.done() else None

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(self._configure)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(self._activate)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(self._deactivate)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(self._release)

    on_shutdown = on_error = on_cleanup

    def create_subscription(self, msg_type: Any, *arguments: Any, **options: Any) -> Subscription:
        """Under `use_sim_time`, rclpy subscribes to /clock through this."""
        if msg_type is rosgraph_msgs.msg.Clock:
            options["callback_group"] = SeldomCallbacks()
        return super().create_subscription(msg_type, *arguments, **options)

    def destroy_node(self) -> None:
        self._release()
        # rclpy leaves this alive, and with it our DDS participant and its shared memory.
        self._state_machine.destroy_when_not_in_use()
        super().destroy_node()

    def _configure(self) -> None:
        self._worker = Worker(Settings.pick(self._values))

    def _activate(self) -> None:
        assert self._worker
        self._scheduler = Scheduler(self._settings, self._worker, self._outputs, self._health)
        self._inputs.open(self._scheduler.intake.offer)

    def _deactivate(self) -> None:
        if self._scheduler:
            self._inputs.close()
            self._scheduler.close()
        self._scheduler = None

    def _release(self) -> None:
        self._deactivate()
        if self._worker:
            self._worker.close()
        self._worker = None

    def _transition(self, step: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            step()
        except Exception as error:  # rclpy would swallow it.
            self.get_logger().error(f"the lifecycle transition failed: {error!r}")
            return TransitionCallbackReturn.ERROR
        return TransitionCallbackReturn.SUCCESS

    def _refuse_invalid_transitions(self) -> None:
        """Answer a request for an impossible transition, which rclpy raises out of `spin`."""
        service = next(each for each in self.services if each.srv_type is ChangeState)
        change_state = service.callback

        def guarded(request: Any, response: Any) -> Any:
            try:
                return change_state(request, response)
            except RuntimeError as error:
                self.get_logger().warning(f"refused a lifecycle transition: {error}")
                response.success = False
                return response

        service.callback = guarded

    def _change(self, changes: dict[str, Value]) -> None:
        self._values.update(changes)
        if self._worker:
            self._worker.settings = Settings.pick(self._values)
        self._settings = NodeSettings.pick(self._values)
        if self._scheduler:
            self._scheduler.update(self._settings)

    def _log(self, level: int, message: str) -> None:
        if level == OK:
            self.get_logger().info(message)
        elif level == ERROR:
            self.get_logger().error(message)
        else:
            self.get_logger().warning(message)

    def _report(self) -> None:
        facts = dict(self._worker.facts) if self._worker else {}
        if self._scheduler:
            self._inputs.check()
            self._scheduler.check()
        if self._scheduler and facts:
            self._health.clear("idle")
        else:
            self._health.fault("idle", WARN, LOADING if self._scheduler else "inactive", log=False)
        if facts:
            self._announce(facts["backend"], facts["backend_reason"], facts.pop("weights"))
        header = Header(stamp=self.get_clock().now().to_msg())
        values = {**self._health.figures(), **facts}
        self._diagnostics.publish(
            diagnostic_array(self._outputs, header, *self._health.summary(), values)
        )

    def _announce(self, backend: str, reason: str, weights: dict[str, str]) -> None:
        """Latch what is running whenever it changes, so that a bag shows it."""
        sim_time = self.get_parameter("use_sim_time").value
        info = {
            "version": __version__,
            "backend": backend,
            "weights": weights,
            "parameters": {**self._values, "use_sim_time": sim_time},
        }
        if backend != self._announced.get("backend"):
            self.get_logger().info(f"backend {backend}: {reason}")
        if info != self._announced:
            self._announced = info
            self._info.publish(String(data=json.dumps(info)))
