"""A lifecycle node that starts itself and reports its health."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ClassVar, Generic, TypeVar

from lifecycle_msgs.srv import ChangeState
from pydantic import Field
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from onboard_common.errors import InputError
from onboard_common.nodes.diagnostics import Health, Meter, publish_diagnostics
from onboard_common.nodes.parameters import Parameters
from onboard_common.nodes.runner import StopRequest, spin
from onboard_common.settings import Record


class ManagedSettings(Record):
    autostart: bool = Field(True, description="Configure and activate without being asked.")


SettingsT = TypeVar("SettingsT", bound=ManagedSettings)


def _refusing_invalid(change_state: Callable[[Any, Any], Any], request: Any, reply: Any) -> Any:
    """rclpy raises, and so ends the node, if a transition's id is not valid in this state."""
    try:
        return change_state(request, reply)
    except RuntimeError:
        reply.success = False
        return reply


class ManagedNode(LifecycleNode, Generic[SettingsT]):  # type: ignore[misc]
    """Subclasses load in `load`, subscribe in `start` and unsubscribe in `stop`."""

    LIVE_PARAMETERS: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, name: str, defaults: SettingsT) -> None:
        self._received: dict[str, Meter] = defaultdict(Meter)  # rclpy subscribes as it starts
        super().__init__(name)
        self.is_active = False
        self._declared = Parameters(self, defaults)
        self._starting_itself = False
        self._load_error: InputError | None = None
        publish_diagnostics(self, self.check_health)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(_refusing_invalid, service.callback)

    @property
    def settings(self) -> SettingsT:
        return self._declared.values

    def load(self) -> None:
        """Raises InputError if the node cannot work with its settings."""

    def unload(self) -> None:
        """Undo `load`, or as much of it as was done."""

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError

    def create_subscription(
        self, kind: Any, topic: str, callback: Callable[..., None], *rest: Any, **named: Any
    ) -> Any:
        """Every input is counted for the diagnostics."""
        meter = self._received[self.resolve_topic_name(topic)]

        @wraps(callback)  # rclpy reads the signature
        def counted(*taken: Any) -> None:
            meter.count += 1
            callback(*taken)

        return super().create_subscription(kind, topic, counted, *rest, **named)

    def check_inputs(self) -> list[str]:
        """Why no input arrives, if that is so."""
        raise NotImplementedError

    def check_health(self) -> Health:
        """Called once a second. Subclasses add to it."""
        health = Health("active", self.check_inputs()) if self.is_active else Health("inactive")
        for topic, meter in self._received.items():
            health.values |= meter.read(f"received on {topic}")
        return health

    def run(self, stop: StopRequest) -> None:
        if self.settings.autostart:
            self._starting_itself = True
            self.trigger_configure()
            self._starting_itself = False
            if self._load_error:
                raise self._load_error
            if self.trigger_activate() != TransitionCallbackReturn.SUCCESS:
                raise InputError(f"{self.get_name()} failed to activate")
        spin(self, stop)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self.load()
        except InputError as error:
            self.unload()
            if self._starting_itself:
                self._load_error = error
            else:
                self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        self._declared.locked = frozenset(type(self.settings).model_fields) - self.LIVE_PARAMETERS
        return super().on_configure(state)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.unload()
        self._declared.locked = frozenset()
        return super().on_cleanup(state)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.start()
        self.is_active = True
        self.get_logger().info("active")
        return super().on_activate(state)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.is_active = False
        self.stop()
        return super().on_deactivate(state)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        if self.is_active:
            self.is_active = False
            self.stop()
        return super().on_shutdown(state)
