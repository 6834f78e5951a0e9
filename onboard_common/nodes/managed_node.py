"""The base class of every node: a lifecycle node that starts itself and reports its health."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ClassVar, Generic, TypeVar

from lifecycle_msgs.srv import ChangeState
from pydantic import Field
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from onboard_common.errors import InputError
from onboard_common.nodes.diagnostics import Health, RateMeter, publish_diagnostics
from onboard_common.nodes.parameters import Parameters
from onboard_common.nodes.runner import StopRequest, spin
from onboard_common.progress import printable
from onboard_common.settings import Record

WARNING_INTERVAL = 5.0  # seconds between two log lines about the same cause


class ManagedSettings(Record):
    """The parameters that every node has."""

    autostart: bool = Field(
        True, description="Configure and activate the node without waiting for a lifecycle manager."
    )


SettingsT = TypeVar("SettingsT", bound=ManagedSettings)


class ManagedNode(LifecycleNode, Generic[SettingsT]):  # type: ignore[misc]
    """A lifecycle node whose parameters are the fields of a settings class.

    A subclass implements one method for each transition:

        configure   `load`     read models and files
        activate    `start`    subscribe
        deactivate  `stop`     unsubscribe
        cleanup     `unload`   undo `load`

    It also implements `check_inputs`, and may extend `check_health`. Both feed `/diagnostics`.
    """

    # The parameters that may change while the node is configured. All others are then refused.
    LIVE_PARAMETERS: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, name: str, defaults: SettingsT) -> None:
        # This comes first, because rclpy's constructor already calls `create_subscription`.
        self._received: dict[str, RateMeter] = defaultdict(RateMeter)
        super().__init__(name)
        self.is_active = False
        self._declared = Parameters(self, defaults)
        self._is_autostarting = False
        self._load_error: InputError | None = None
        self._warned_at: dict[str, float] = {}
        publish_diagnostics(self, self.check_health)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(_change_state_or_refuse, service.callback)

    @property
    def settings(self) -> SettingsT:
        """The current values of the parameters."""
        return self._declared.values

    def load(self) -> None:
        """Read what the settings name. Raise InputError if the node cannot work with them."""

    def unload(self) -> None:
        """Undo `load`. This is also called after a `load` that failed half-way."""

    def start(self) -> None:
        """Subscribe to the inputs."""
        raise NotImplementedError

    def stop(self) -> None:
        """Unsubscribe from the inputs."""
        raise NotImplementedError

    def check_inputs(self) -> list[str]:
        """Return an error for each input that does not arrive. Called only while active."""
        raise NotImplementedError

    def check_health(self) -> Health:
        """Return the node's state for `/diagnostics`. This is called once a second."""
        health = Health("active", self.check_inputs()) if self.is_active else Health("inactive")
        for topic, meter in self._received.items():
            health.values |= meter.read(f"received on {topic}")
        return health

    def log_throttled(self, cause: str, text: str) -> None:
        """Log a warning, unless one with the same `cause` was logged in the last few seconds."""
        # rclpy's own throttle counts by line of code, so one cause would hide another.
        now = time.monotonic()
        if cause not in self._warned_at or now - self._warned_at[cause] >= WARNING_INTERVAL:
            self._warned_at[cause] = now
            self.get_logger().warning(printable(text))

    def create_subscription(
        self, kind: Any, topic: str, callback: Callable[..., None], *rest: Any, **named: Any
    ) -> Any:
        """Subscribe as rclpy does, and count the messages for the diagnostics."""
        meter = self._received[self.resolve_topic_name(topic)]

        @wraps(callback)  # rclpy reads the signature to decide whether to pass the message's info
        def count_and_call(*arguments: Any) -> None:
            meter.count += 1
            callback(*arguments)

        return super().create_subscription(kind, topic, count_and_call, *rest, **named)

    def run(self, stop: StopRequest) -> None:
        """Spin until a stop is requested. With `autostart`, configure and activate first."""
        if self.settings.autostart:
            self._autostart()
        spin(self, stop)

    def _autostart(self) -> None:
        """Go to the active state, or raise the InputError that prevents it."""
        self._is_autostarting = True
        self.trigger_configure()
        self._is_autostarting = False
        if self._load_error:
            raise self._load_error
        if self.trigger_activate() != TransitionCallbackReturn.SUCCESS:
            raise InputError(f"{self.get_name()} failed to activate")

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self.load()
        except InputError as error:
            self.unload()
            if self._is_autostarting:
                self._load_error = error  # rclpy would swallow it if it were raised here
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


def _change_state_or_refuse(
    change_state: Callable[[Any, Any], Any], request: Any, response: Any
) -> Any:
    """Refuse a transition that is invalid in the current state. rclpy would end the node."""
    try:
        return change_state(request, response)
    except RuntimeError:
        response.success = False
        return response
