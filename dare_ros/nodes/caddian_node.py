"""`caddian_node`: DiverAction in, DiverCommand and DiverStatus out."""

import time
from typing import Any

from onboard_vision.msg import DiverAction, DiverCommand, DiverOrder, DiverStatus
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from dare_ros.caddian.grammar import read_back
from dare_ros.caddian.interpreter import Interpreter, InterpreterSettings
from dare_ros.caddian.reports import Command, State, Status
from onboard_common.messages import stamp_of
from onboard_common.nodes.diagnostics import Health
from onboard_common.nodes.managed_node import ManagedNode, ManagedSettings
from onboard_common.nodes.runner import run_with_ros

ACTION_DEPTH = 5000
SILENCE_SECONDS = 3.0
WARNING_SECONDS = 5.0
MISREAD_WARNING = 0.15  # past this share, many messages are refused
INACTIVE = Status(State.WAITING, "inactive")


class CaddianSettings(InterpreterSettings, ManagedSettings):
    pass


def _describe(publisher: Any) -> str:
    if publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE:
        return str(publisher.node_name)
    return f"{publisher.node_name} (QoS mismatch: it is best effort, and must be reliable)"


class CaddianNode(ManagedNode[CaddianSettings]):
    def __init__(self) -> None:
        super().__init__("caddian_node", CaddianSettings())
        # A late planner gets the current status, but never an old command.
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._statuses = self.create_publisher(DiverStatus, "diver/status", latched)
        self._commands = self.create_lifecycle_publisher(DiverCommand, "diver/command", 10)
        self.create_service(Trigger, "diver/confirm", self._on_confirm)
        self.create_service(Trigger, "diver/cancel", self._on_cancel)
        self._interpreter: Interpreter | None = None
        self._header = Header()
        self._heard_at = time.monotonic()
        self._shown: Status | None = None
        self._last_id = 0

    def start(self) -> None:
        self._interpreter = Interpreter(self.settings)
        self._heard_at = time.monotonic()
        self._actions = self.create_subscription(
            DiverAction, "diver/action", self._on_action, ACTION_DEPTH
        )
        self._publish(None)

    def stop(self) -> None:
        self.destroy_subscription(self._actions)
        self._interpreter = None
        self._publish(None)

    def _on_action(self, action: DiverAction) -> None:
        if self._interpreter:
            self._header, self._heard_at = action.header, time.monotonic()
            self._publish(
                self._interpreter.update(
                    stamp_of(action), action.label, action.score, action.accepted
                )
            )

    def _on_confirm(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        command = None
        if self._interpreter:
            # A dead camera sends no stamps, so only the steady clock can age the message.
            command = self._interpreter.confirm(time.monotonic() - self._heard_at)
            self._publish(command)
        response.success = command is not None
        response.message = read_back(command.orders) if command else "nothing awaits confirmation"
        return response

    def _on_cancel(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = bool(self._interpreter and self._interpreter.cancel())
        response.message = "cancelled" if response.success else "nothing to cancel"
        self._publish(None)
        return response

    def check_inputs(self) -> list[str]:
        if time.monotonic() - self._heard_at < SILENCE_SECONDS:
            return []
        topic = self._actions.topic_name
        publishers = ", ".join(map(_describe, self.get_publishers_info_by_topic(topic)))
        text = f"no actions on {topic}; publishers: {publishers or 'none'}"
        self.get_logger().warning(text, throttle_duration_sec=WARNING_SECONDS)
        return [text]

    def check_health(self) -> Health:
        health = super().check_health()
        health.values["commands"] = self._last_id
        if interpreter := self._interpreter:
            health.values |= {
                "state": interpreter.status.state.name.lower(),
                "status": interpreter.status.text,
                "confirm": self.settings.confirm,
                "misread (%)": f"{100 * interpreter.misread_share:.1f}",
                "refused": interpreter.refusals.total(),
            }
            for refusal, count in interpreter.refusals.items():
                health.values[f"refused ({refusal.name.lower().replace('_', ' ')})"] = count
            if interpreter.timing_problem:
                health.errors.append(interpreter.timing_problem)
            if interpreter.misread_share > MISREAD_WARNING:
                health.warnings.append("many frames are misread, so messages may be refused")
        return health

    def _publish(self, command: Command | None) -> None:
        if command:
            self._last_id += 1
            orders = [
                DiverOrder(
                    action=getattr(DiverOrder, order.action.upper()),
                    numbers=list(order.numbers),
                    here=order.here,
                )
                for order in command.orders
            ]
            self._commands.publish(
                DiverCommand(
                    header=self._header,
                    id=self._last_id,
                    orders=orders,
                    confidence=command.confidence,
                )
            )
        status = self._interpreter.status if self._interpreter else INACTIVE
        if status != self._shown:
            self._shown = status
            self.get_logger().info(status.text)
            self._statuses.publish(
                DiverStatus(
                    header=self._header,
                    state=int(status.state),
                    refusal=int(status.refusal),
                    signs=list(status.signs),
                    read_back=status.read_back,
                    text=status.text,
                )
            )


def main() -> None:
    run_with_ros(lambda stop: CaddianNode().run(stop))
