"""caddian_node as a real process: time, bags, late planners and diagnostics."""

import re
from pathlib import Path

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from onboard_vision.msg import DiverAction, DiverCommand, DiverOrder, DiverSign, DiverStatus
from onboard_vision.srv import ConfirmMessage
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from support import Diagnostics, change_state

from dare_ros.caddian.language import load_language
from dare_ros.caddian.reports import Cause, Refusal, State
from dare_ros.caddian.states import ANY, TRANSITIONS, Phase
from dare_ros.results import ACTION_CODES, CUSTOM_ACTION
from onboard_common.messages import stamp_of
from scripts.harness import scripted_actions

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
UP_TWO = "start_comm up two num_delimiter end_comm"
BOAT = "start_comm boat end_comm"


class Link:
    """A running caddian_node, with a publisher of its input and listeners on its outputs."""

    def __init__(self, ros, **parameters):
        self.ros = ros
        self.commands = ros.listen(DiverCommand, "diver/command")
        self.statuses = ros.listen(DiverStatus, "diver/status", LATCHED)
        self.diagnostics = Diagnostics(ros, "caddian_node")
        self.process = ros.start("caddian_node", **parameters)
        self._diver = ros.advertise(DiverAction, "diver/action")

    def send(self, actions, pause=0.0):
        for action in actions:
            self._diver.publish(action)
            self.ros.spin(pause)

    def replace_publisher(self):
        self.ros.node.destroy_publisher(self._diver)
        self._diver = self.ros.node.create_publisher(DiverAction, "diver/action", 100)

    def wait_for(self, words):
        self.ros.wait(lambda: self.statuses and words in self.statuses[-1].text)
        return self.statuses[-1]

    def missions(self, count):
        """Wait for that many commands, and return each as its orders' codes and numbers."""
        self.ros.wait(lambda: len(self.commands) >= count)
        return [
            [(order.action, *order.numbers) for order in command.orders]
            for command in self.commands
        ]


@pytest.fixture
def link(ros):
    return Link(ros, confirm="false")


def with_labels(actions, language):
    """Give the actions the list of labels that a model of that language publishes."""
    labels = ["none", *load_language(language).signs]
    for action in actions:
        action.labels = labels
        action.probabilities = [action.score * (each == action.label) for each in labels]
    return actions


def test_the_node_speaks_the_language_that_its_model_reads_and_says_if_that_changes(link):
    link.send(with_labels(scripted_actions("down two ok"), "scuba"))
    assert link.missions(1) == [[(DiverOrder.DOWN, 2)]]
    other = with_labels(scripted_actions(BOAT, start=13), "caddian")
    status, values = link.diagnostics.says("the model lacks ok", lambda: link.send(other[:1]))
    assert (status.level, values["language"]) == (DiagnosticStatus.ERROR, "scuba")


def test_a_looping_bag_drops_the_sentence_in_progress_and_output_goes_on(link):
    bag = scripted_actions(f"{UP_TWO} start_comm boat")
    tail = scripted_actions("start_comm carry end_comm")[60:]
    link.send(bag + tail)
    assert link.wait_for("start again").refusal == DiverStatus.REFUSAL_BAD_STAMPS
    link.send(bag)
    assert link.missions(2) == [[(1, 2)]] * 2
    first, second = link.commands
    assert (first.id, second.id) == (1, 2)
    assert (first.header, first.confidence) == (second.header, pytest.approx(0.95))


def test_speed_and_pauses_do_not_change_the_command(ros):
    link = Link(ros, confirm="false", message_timeout=2, max_frame_gap=0.2, quiet_time=0.2)
    bag = scripted_actions(BOAT)[55:]
    link.send(bag, pause=0.02)  # 5x
    link.send(bag[:20])
    link.send(bag[20:23], pause=0.5)  # 0.2x, inside a sign
    link.diagnostics.says("no actions on")  # paused for longer than every timeout
    link.send(bag[23:])
    assert link.missions(2) == [[(7,)]] * 2
    assert link.commands[0].header == link.commands[1].header


def test_stamps_that_are_zero_or_frozen_are_named_and_it_recovers(link):
    for seconds, words in ((0, "stamps are zero"), (7, "stamps do not advance")):
        actions = scripted_actions(UP_TWO)
        for action in actions:
            action.header.stamp.sec, action.header.stamp.nanosec = seconds, 0
        link.send(actions)
        assert link.wait_for(words).refusal == DiverStatus.REFUSAL_BAD_STAMPS
        status, values = link.diagnostics.says(words)
        assert (status.level, values["commands"]) == (DiagnosticStatus.ERROR, "0")
        assert words in link.process.output
    link.send(scripted_actions(BOAT, start=8))
    assert link.missions(1) == [[(7,)]]


def test_a_planner_that_restarts_gets_the_status_and_only_new_commands(link, ros):
    link.send(scripted_actions(UP_TWO))
    link.missions(1)
    late_commands = ros.listen(DiverCommand, "diver/command")
    late_statuses = ros.listen(DiverStatus, "diver/status", LATCHED)
    ros.wait(lambda: late_statuses)
    assert [(each.state, each.read_back) for each in late_statuses] == [
        (DiverStatus.STATE_ACCEPTED, "up 2 m")
    ]
    ros.spin(0.5)
    link.send(scripted_actions(BOAT, start=15.5))
    ros.wait(lambda: late_commands)
    assert [each.id for each in late_commands] == [2]
    assert stamp_of(late_commands[0]) > stamp_of(link.commands[0])


def test_diagnostics_count_commands_and_refusals_and_deactivating_drops_a_message(link, ros):
    actions = scripted_actions(f"{UP_TWO} start_comm down three one boat end_comm start_comm boat")
    link.send(actions)
    _, values = link.diagnostics.wait(lambda _, values: values["status"] == "start_comm boat")
    ros.wait(lambda: link.commands)
    assert (values["commands"], values["refused"], values["refused (limit)"]) == ("1", "1", "1")
    assert change_state(ros, "caddian_node", "deactivate")
    link.diagnostics.says("inactive")
    link.wait_for("inactive")
    assert change_state(ros, "caddian_node", "activate")
    assert not ros.call(Trigger, "diver/cancel").success


def test_an_operator_cannot_confirm_a_message_that_aged_while_the_camera_was_dead(ros):
    link = Link(ros, confirm_timeout=2)
    link.send(scripted_actions(BOAT))
    assert link.wait_for("to confirm").state == DiverStatus.STATE_CONFIRMING
    ros.node.create_publisher(DiverAction, "diver/action", qos_profile_sensor_data)
    status, _ = link.diagnostics.says("QoS mismatch")
    assert f"no actions on {ros.namespace}/diver/action" in status.message
    assert not ros.call(Trigger, "diver/confirm").success
    assert (link.wait_for("not confirmed").refusal, link.commands) == (
        DiverStatus.REFUSAL_TIMEOUT,
        [],
    )


def test_by_default_only_the_diver_or_an_operator_releases_a_message(ros):
    link, ids = Link(ros), []
    for start, sentence, words in ((1, BOAT, "boat?"), (12.5, UP_TWO, "up 2 m?")):
        link.send(scripted_actions(sentence, start))
        ids.append(link.wait_for(words).message_id)
    assert not ros.call(ConfirmMessage, "diver/confirm_message", message_id=ids[0]).success
    assert not link.commands
    assert ros.call(ConfirmMessage, "diver/confirm_message", message_id=ids[1]).message == "up 2 m"
    for start, service in ((27, "diver/cancel"), (38.5, "diver/confirm")):
        link.send(scripted_actions("start_comm here end_comm", start))
        link.wait_for("here?")
        assert ros.call(Trigger, service).success
        link.wait_for("cancelled" if "cancel" in service else "sent")
    link.send(scripted_actions(f"{BOAT} start_comm end_comm", 50))
    assert link.missions(3) == [[(1, 2)], [(8,)], [(7,)]]


def test_a_team_s_own_signs_reach_the_planner_and_a_foreign_one_is_named(ros):
    (ros.scratch / "own.yaml").write_text(
        "orders: {follow_me: {}, boat: {}}\nimmediate: {abort: {order: stop, hold: 0.8}}"
    )
    signs = ros.listen(DiverSign, "diver/sign")
    link = Link(ros, confirm="false", language=ros.scratch / "own.yaml")
    sentence = "start_comm follow_me start_comm boat end_comm abort wave"
    link.send(scripted_actions(sentence))
    link.diagnostics.says("no sign 'wave'")
    ros.wait(lambda: len(link.commands) == 2 and len(signs) == 7)
    assert [[(each.action, each.name) for each in command.orders] for command in link.commands] == [
        [(DiverOrder.CUSTOM, "follow_me"), (DiverOrder.BOAT, "boat")],
        [(DiverOrder.STOP, "stop")],
    ]
    assert [each.label for each in signs] == sentence.replace("wave", "unknown").split()
    assert (signs[0].start.sec, signs[0].length) == (7, pytest.approx(1))


def test_a_palm_stops_at_any_rate_with_any_stamps_and_is_no_refusal(ros):
    link = Link(ros)
    link.send(scripted_actions("") + scripted_actions("five", start=8)[60:70])
    for sent, (stamps, pause) in enumerate(
        (([9 + n / 10 for n in range(9)], 0), ([20, 21, 22], 0), ([0] * 20, 0), ([7] * 3, 0.8)), 1
    ):
        labels = ["five"] * len(stamps) + ["none"] * 6
        actions = [DiverAction(label=each, score=0.45) for each in labels]
        last = stamps[-1]
        for action, stamp in zip(actions, stamps + [last] * 6, strict=True):
            action.header.stamp.sec, action.header.stamp.nanosec = divmod(round(stamp * 1e9), 10**9)
        link.send(actions[:-6], pause)
        link.send(actions[-6:])
        assert link.missions(sent) == [[(DiverOrder.STOP,)]] * sent
    ros.wait(lambda: sum(each.cause == DiverStatus.CAUSE_STOP for each in link.statuses) == 4)
    assert Refusal.GRAMMAR not in {each.refusal for each in link.statuses}
    assert (link.statuses[-1].state, link.statuses[-1].stop_in_force) == (State.STOPPED, True)


def test_a_stop_outlasts_a_restart_of_the_node_but_not_the_run(ros, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(ros.scratch))
    beats, link = ros.listen(Header, "diver/heartbeat"), Link(ros)
    rest = scripted_actions("")[:1]

    def is_stopped_after_restart(new_run):
        assert link.process.stop() == 0
        if new_run:
            link.replace_publisher()
        ros.spin(0.2)
        beats.clear()
        link.statuses.clear()
        link.process = ros.start("caddian_node")
        ros.wait(lambda: link.send(rest, pause=0.1) or (len(beats) > 2 and link.statuses))
        return link.statuses[-1].stop_in_force

    link.send([DiverAction(label="five", score=0.9)] * 20)
    ros.wait(lambda: list(ros.scratch.glob("onboard_vision/stop_*.txt")))
    assert is_stopped_after_restart(new_run=False)
    assert not is_stopped_after_restart(new_run=True)


def test_a_model_without_a_stop_sign_is_an_error_and_gives_no_heartbeat(ros):
    beats, link = ros.listen(Header, "diver/heartbeat"), Link(ros)
    deaf, able = scripted_actions("")[:10], scripted_actions("", start=2)[:10]
    for actions, label in ((deaf, "boat"), (able, "five")):
        for action in actions:
            action.labels, action.probabilities = ["none", label], [1.0, 0.0]
    link.send(deaf)
    assert link.diagnostics.says("the model lacks five")[0].level == DiagnosticStatus.ERROR
    link.send(able)
    ros.wait(lambda: len(beats) >= len(able))
    assert beats == [each.header for each in able]


def test_the_manual_shows_the_table_of_transitions():
    page = (Path(__file__).parents[2] / "docs" / "caddian_node.md").read_text()
    shown = {}
    for cause, sources, target in re.findall(r"^\| `(\w+)` \|.*\| (.*) \| `(\w+)` \|$", page, re.M):
        if cause in Cause.__members__:
            named = {Phase[name] for name in re.findall(r"`(\w+)`", sources)}
            shown[Cause[cause]] = (ANY - named if "Any" in sources else named), Phase[target]
    assert shown == TRANSITIONS


def test_the_codes_are_the_messages():
    assert all(getattr(DiverStatus, f"CAUSE_{each.name}") == each for each in Cause)
    assert all(getattr(DiverStatus, f"STATE_{each.name}") == each for each in State)
    assert all(getattr(DiverStatus, f"REFUSAL_{each.name}") == each for each in Refusal)
    codes = ACTION_CODES | {"custom": CUSTOM_ACTION}
    assert all(getattr(DiverOrder, name.upper()) == code for name, code in codes.items())
