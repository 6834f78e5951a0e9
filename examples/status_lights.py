"""An example display: `diver/status` as a green, an orange and a red light for the diver."""

from onboard_vision.msg import DiverStatus
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import ColorRGBA

from onboard_common.nodes.runner import run_with_ros, spin

OFF = (0.0, 0.0, 0.0)  # red, green and blue
GREEN = (0.0, 1.0, 0.0)
ORANGE = (1.0, 0.5, 0.0)
RED = (1.0, 0.0, 0.0)
# The colour of each state, and whether it blinks.
LIGHTS = {
    DiverStatus.STATE_READY: (GREEN, False),
    DiverStatus.STATE_ACCEPTED: (GREEN, True),
    DiverStatus.STATE_LISTENING: (ORANGE, False),
    DiverStatus.STATE_CONFIRMING: (ORANGE, True),
    DiverStatus.STATE_WAITING: (RED, False),
    DiverStatus.STATE_STOPPED: (RED, False),
    DiverStatus.STATE_REFUSED: (RED, True),
}
TICK = 0.25  # seconds for which a blinking light is on, and then off


class StatusLights(Node):  # type: ignore[misc]
    """Publishes the colour of the latest status on every tick."""

    def __init__(self) -> None:
        super().__init__("status_lights")
        self._state: int | None = None
        self._ticks = 0
        self._light = self.create_publisher(ColorRGBA, "diver/light", 10)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._statuses = self.create_subscription(
            DiverStatus, "diver/status", self._on_status, latched
        )
        self.create_timer(TICK, self._on_tick, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _on_status(self, status: DiverStatus) -> None:
        self._state, self._ticks = status.state, 0
        self._on_tick()

    def _on_tick(self) -> None:
        # Once caddian_node is gone, the light must not stay green.
        is_heard = self._state is not None and self.count_publishers(self._statuses.topic_name)
        colour, blinks = LIGHTS.get(self._state, (RED, False)) if is_heard else (OFF, False)
        red, green, blue = OFF if blinks and self._ticks % 2 else colour
        self._ticks += 1
        self._light.publish(ColorRGBA(r=red, g=green, b=blue, a=1.0))


def main() -> None:
    run_with_ros(lambda stop: spin(StatusLights(), stop))


if __name__ == "__main__":
    main()
