"""A lifecycle node that starts itself."""

from typing import ClassVar, Generic, TypeVar

from pydantic import Field
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn

from onboard_common.errors import InputError
from onboard_common.model_folder import Record
from onboard_common.nodes.parameters import Parameters
from onboard_common.nodes.runner import StopRequest, spin


class ManagedSettings(Record):
    autostart: bool = Field(True, description="Configure and activate without being asked.")


SettingsT = TypeVar("SettingsT", bound=ManagedSettings)


class ManagedNode(LifecycleNode, Generic[SettingsT]):  # type: ignore[misc]
    """Subclasses load in `load`, subscribe in `start` and unsubscribe in `stop`."""

    LIVE_PARAMETERS: ClassVar[frozenset[str]] = frozenset()

    def __init__(self, name: str, defaults: SettingsT) -> None:
        super().__init__(name)
        self._declared = Parameters(self, defaults)
        self._starting_itself = False
        self._load_error: InputError | None = None

    @property
    def settings(self) -> SettingsT:
        return self._declared.values

    def load(self) -> None:
        """Raises InputError if the node cannot work with its settings."""

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError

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
            if self._starting_itself:
                self._load_error = error
            else:
                self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        self._declared.locked = frozenset(type(self.settings).model_fields) - self.LIVE_PARAMETERS
        return super().on_configure(state)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._declared.locked = frozenset()
        return super().on_cleanup(state)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.start()
        self.get_logger().info("active")
        return super().on_activate(state)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.stop()
        return super().on_deactivate(state)

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        if state.label == "active":
            self.stop()
        return super().on_shutdown(state)
