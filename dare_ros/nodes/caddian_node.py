"""`caddian_node` runs a session on diver/action, and publishes its signs, statuses and commands."""

import traceback
from dataclasses import replace
from typing import Any

from onboard_vision.msg import DiverAction, DiverCommand, DiverSign, DiverStatus
from onboard_vision.srv import ConfirmMessage
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.grammar import read_back
from dare_ros.caddian.language import language_for, load_language
from dare_ros.caddian.reports import Cause, Refusal, Report, State, Status
from dare_ros.caddian.session import SILENCE_SECONDS, Session, SessionSettings
from dare_ros.caddian.signers import VisibleDivers
from dare_ros.caddian.stop_record import StopRecord, record_path
from dare_ros.results import report_message
from onboard_common.messages import stamp_of
from onboard_common.nodes.diagnostics import Health
from onboard_common.nodes.managed_node import WARNING_INTERVAL, ManagedNode, ManagedSettings
from onboard_common.nodes.own_messages import make_ros_message
from onboard_common.nodes.runner import run_with_ros
from onboard_common.nodes.watchdog import SilenceWatchdog, describe_silence
from onboard_common.progress import printable

ACTION_QUEUE = 5000  # messages, so that none is lost when a bag is played fast
OUTPUT_QUEUE = 100  # messages
MISREAD_WARNING = 0.15  # the share of misread frames past which many messages are refused


class CaddianSettings(SessionSettings, ManagedSettings):
    """The parameters of caddian_node."""


class CaddianNode(ManagedNode[CaddianSettings]):
    """The ROS interface of a `Session`. Each activation starts a new one."""

    def __init__(self) -> None:
        super().__init__("caddian_node", CaddianSettings())
        # A late planner gets the current status, but never an old command.
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._outputs = {
            topic: self.create_publisher(kind, topic, qos)
            for topic, kind, qos in (
                ("diver/status", DiverStatus, latched),
                ("diver/command", DiverCommand, OUTPUT_QUEUE),
                ("diver/sign", DiverSign, OUTPUT_QUEUE),
            )
        }
        self._heartbeat = self.create_publisher(Header, "diver/heartbeat", OUTPUT_QUEUE)
        self.create_service(Trigger, "diver/confirm", self._on_confirm)
        self.create_service(ConfirmMessage, "diver/confirm_message", self._on_confirm)
        self.create_service(Trigger, "diver/cancel", self._on_cancel)
        self._session: Session | None = None  # None while the node is inactive
        self._last_session: Session | None = None  # its ids and its stop outlast a deactivation
        self._header = Header()  # of the latest action
        self._watchdog = SilenceWatchdog(SILENCE_SECONDS)
        self._stop_record = StopRecord(record_path(self.get_fully_qualified_name()))
        # True until it is known whether an earlier process's stop belongs to this run.
        self._may_inherit_stop = bool(self._stop_record.sources)

    def load(self) -> None:
        self._language = load_language(self.settings.language)

    def start(self) -> None:
        self._is_language_chosen = bool(self.settings.language)
        self._start_session()
        self._watchdog = SilenceWatchdog(SILENCE_SECONDS)
        self._actions = self.create_subscription(
            DiverAction, "diver/action", self._on_action, ACTION_QUEUE
        )
        self._publish_reports()

    def _start_session(self) -> None:
        self._session = Session(self.settings, self._language, self._last_session)
        self._last_session = self._session

    def _follow_model(self, labels: list[str]) -> None:
        """Choose the shipped language that the model reads.

        This is done only once, because a new session also starts the stop detector anew.
        """
        if not (fitting := language_for(labels)):
            return
        self._is_language_chosen = True
        if fitting.base != self._language.base:
            self.get_logger().info(f"the model reads the language {fitting.base}")
            self._language = fitting
            self._start_session()

    def stop(self) -> None:
        self.destroy_subscription(self._actions)
        inactive = Status(State.WAITING, "inactive", cause=Cause.STARTED)
        if self._session:
            self._publish(replace(inactive, stop_in_force=self._session.status.stop_in_force))
        self._session = None

    def _on_action(self, action: DiverAction) -> None:
        if self._session and not self._is_language_chosen:
            self._follow_model(action.labels)
        if not (session := self._session):
            return
        idle_seconds, self._header = self._watchdog.feed(), action.header
        # The heartbeat lets a behaviour move, so an inherited stop must be published before it.
        may_beat = not self._may_inherit_stop
        if self._may_inherit_stop:
            self._settle_inherited_stop(session)
        frame, divers = FrameLabels.of(action), VisibleDivers.of(action)
        try:
            session.update(stamp_of(action), frame, divers, idle_seconds)
        except Exception:  # the stop detector ran first, and must go on running
            self.get_logger().error(traceback.format_exc(), throttle_duration_sec=WARNING_INTERVAL)
            session.restart(Refusal.UNCLEAR_SIGN, "the decoder failed")
        self._publish_reports()
        if may_beat and not session.stop_problem:
            self._heartbeat.publish(action.header)

    def _on_confirm(self, request: Any, response: Any) -> Any:
        """Serve diver/confirm, and diver/confirm_message, whose request names the message."""
        wanted, command = getattr(request, "message_id", None), None
        if self._session:
            # A dead camera sends no stamps, so only the steady clock can age the message.
            command = self._session.confirm(wanted, self._watchdog.idle_seconds)
            self._publish_reports()
        response.success = command is not None
        if command:
            response.message = read_back(command.orders)
        elif self._session and self._session.awaits(wanted):
            response.message = "the diver was not seen to rest, and may be correcting the message"
        else:
            subject = "nothing awaits" if wanted is None else f"message {wanted} does not await"
            response.message = f"{subject} confirmation"
        return response

    def _on_cancel(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = bool(self._session and self._session.cancel())
        response.message = "cancelled" if response.success else "nothing to cancel"
        self._publish_reports()
        return response

    def _action_sources(self) -> set[str]:
        """Return the middleware's ids of the present publishers of diver/action."""
        publishers = self.get_publishers_info_by_topic(self._actions.topic_name)
        return {bytes(each.endpoint_gid).hex() for each in publishers}

    def _settle_inherited_stop(self, session: Session) -> None:
        """Take over an earlier process's stop, if the actions still come from the same source."""
        if session.commands:  # a newer command or stop has replaced it
            self._may_inherit_stop = False
        elif sources := self._action_sources():  # discovery can lag behind the first actions
            self._may_inherit_stop = False
            if sources & self._stop_record.sources:
                session.take_over_stop()

    def _record_stop(self, session: Session) -> None:
        """Keep the record of a stop up to date, also when the source of the actions changes."""
        if not session.status.stop_in_force:
            if not self._may_inherit_stop:
                self._stop_record.save(set())
        elif sources := self._action_sources():
            self._stop_record.save(sources)

    def check_inputs(self) -> list[str]:
        if not self._watchdog.is_silent:
            return []
        topic = self._actions.topic_name
        publishers = map(_describe_publisher, self.get_publishers_info_by_topic(topic))
        text = describe_silence("actions", topic, publishers)
        self.log_throttled("silence", text)
        return [text]

    def check_health(self) -> Health:
        health = super().check_health()
        health.values["commands"] = self._last_session.commands if self._last_session else 0
        if session := self._session:
            self._record_stop(session)
            health.values |= self._diagnostic_values(session)
            errors = (session.stop_problem, session.language_problem, session.clock.problem)
            health.errors += filter(None, errors)
            if session.language_problem:
                self.log_throttled("language", session.language_problem)
            if session.misread_share > MISREAD_WARNING:
                health.warnings.append("many frames are misread, so messages may be refused")
            warnings = (
                session.foreign_labels_warning,
                session.confirmation_warning,
                self._stop_record.problem,
            )
            health.warnings += filter(None, warnings)
        return health

    def _diagnostic_values(self, session: Session) -> dict[str, Any]:
        by_code = {
            f"refused ({refusal.name.lower().replace('_', ' ')})": count
            for refusal, count in session.refusals.items()
        }
        return {
            "state": session.status.state.name.lower(),
            "status": session.status.text,
            "confirm": self.settings.confirm,
            "language": self.settings.language or self._language.base.replace("caddian", "CADDIAN"),
            "misread (%)": f"{100 * session.misread_share:.1f}",
            "refused": session.refusals.total(),
            **by_code,
        }

    def _publish_reports(self) -> None:
        if self._session and (reports := self._session.take_reports()):
            for report in reports:
                self._publish(report)
            self._record_stop(self._session)  # afterwards, so that a slow disk delays no stop

    def _publish(self, report: Report) -> None:
        topic, name, fields = report_message(report, make_ros_message)
        if isinstance(report, Status):
            fields["sends_heartbeat"] = True
            self.get_logger().info(printable(report.text))
        self._outputs[topic].publish(make_ros_message(name, header=self._header, **fields))


def _describe_publisher(publisher: Any) -> str:
    """Name a publisher's node, and say so if its QoS cannot match the subscription's."""
    if publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE:
        return str(publisher.node_name)
    return f"{publisher.node_name} (QoS mismatch: it is best effort, and must be reliable)"


def main() -> None:
    run_with_ros(lambda stop: CaddianNode().run(stop))
