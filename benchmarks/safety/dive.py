"""Play scenes, one after another, to a real session and a real follower."""

import math
import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from types import SimpleNamespace
from typing import Any

from benchmarks.safety.rules import Person, Referee
from benchmarks.safety.scenes import PALM, Act, Fault, Scene, draw_scene
from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.grammar import Grammar
from dare_ros.caddian.language import Language, load_language
from dare_ros.caddian.reports import Command, State, Status
from dare_ros.caddian.session import Session, SessionSettings
from dare_ros.caddian.signers import VisibleDivers
from dare_ros.results import report_message
from dare_ros.signs.tree import NONE
from examples.follower import Follower, FollowerSettings

SCENES_PER_DIVE = 50
RATES = (5, 5, 10)  # frames a second
SETTINGS = SessionSettings()
REST = FrameLabels(NONE, 1.0, False)
FAINT_PALM = FrameLabels(PALM, 0.45, False)
FAR = 4.0  # metres to the divers who sign
NEAR = 0.6  # metres to somebody who comes too near
WRONG_RANGE = 9.0  # metres
CHANGE_OF_SIGNER = 0.15  # the chance, before each scene, that the signer is drawn anew
REST_AFTER_PALM = 1.2  # seconds
SLOW_PERIOD = 0.8  # seconds between the frames of a slow camera
SLIP_CHANCE = 0.2  # that a stamp slips back by a millisecond, while stamps are slipping
NOT_NUMBERS = (math.nan, math.inf, -math.inf)
STRANGER = 10**6  # the track id of the diver who comes too near
# What a diver does next, by what the status shows. They often do what it does not ask for.
NEXT_ACTS = {
    State.CONFIRMING: [Act.CONFIRMATION] * 4 + [Act.FAULTY_CORRECTION] * 2 + [*Act],
    State.WAITING: [Act.REST, Act.CONFIRMATION, Act.PALM, *Act],
}
OTHER_ACTS = [Act.MESSAGE] * 5 + [*Act]
_NEAR_FAULTS = {each for each in Fault if each.name.startswith("NEAR")}


def _message(_: str, /, **fields: Any) -> Any:
    """Stand in for a ROS message, which takes longer to build than a frame takes to judge."""
    return SimpleNamespace(**fields)


def _diver(track_id: int, bearing: float, metres: float, range_known: bool = True) -> Any:
    """Stand in for a Diver message."""
    return SimpleNamespace(
        track_id=track_id,
        y_min=0.0,
        y_max=100.0,
        bearing_known=True,
        bearing=bearing,
        elevation=0.1,
        range_known=range_known,
        range_estimated=False,
        range=metres,
    )


class FaultyDive:
    """One or two divers before a vehicle. It tells the referee all that really happens."""

    def __init__(self, seed: int, referee: Referee, language: Language) -> None:
        self._language, self._grammar = language, Grammar(language, SETTINGS)
        self._draw, self._referee = random.Random(seed), referee
        self._period = 1 / self._draw.choice(RATES)
        self._ids = count(1)
        sides = (0.3, -0.3)[: self._draw.choice((1, 1, 2))]
        self._people = [Person(bearing, next(self._ids)) for bearing in sides]
        self._signer = self._people[0]
        self._now = 0.0  # the true time, in seconds
        self._frame_at = 0.0  # when the camera last gave a frame
        self._stamp = 0  # of that frame, in nanoseconds
        self._clock_offset = 1000.0  # seconds from the true time to the camera's
        self._start_following = self._draw.random() < 0.5
        self._status: Any = None
        self._is_moving = False
        self._session = Session(SETTINGS, language)
        self._start_follower()

    def play(self, scenes: int) -> None:
        """Play that many random scenes. The first is a rest."""
        for index in range(scenes):
            acts = NEXT_ACTS.get(self._session.status.state, OTHER_ACTS)
            if self._draw.random() < CHANGE_OF_SIGNER:
                self._signer = self._draw.choice(self._people)
            act = self._draw.choice(acts) if index else Act.REST
            self._play(draw_scene(self._draw, act, self._is_moving, self._language.base))

    def _play(self, scene: Scene) -> None:
        """Play one scene, frame by frame."""
        referee, signer = self._referee, self._signer
        referee.counts["scenes"] += 1
        is_message = scene.act in (Act.MESSAGE, Act.FAULTY_CORRECTION)
        referee.begin(signer, scene.act, self._grammar.parse(scene.signs) if is_message else None)
        began, was_faulty = self._now, False
        owned: list[bool] = []  # for each frame of the present sign, whether it is the signer's
        for label in self._labels(scene):
            self._now += self._period
            elapsed = self._now - began - scene.fault_start
            is_faulty = 0 < elapsed <= scene.fault_seconds
            if is_faulty and not was_faulty:
                self._begin_fault(scene.fault)
            was_faulty = is_faulty
            if label != NONE:
                owned.append(not (is_faulty and scene.fault == Fault.NOBODYS_HAND))
            elif owned:
                if not any(owned):  # a whole sign was nobody's, so the message is not this diver's
                    signer.message = None
                owned = []
            is_last = elapsed + self._period > scene.fault_seconds
            self._tick(label, scene.fault if is_faulty else Fault.NONE, is_last)
        if scene.signs:
            signer.may_be_in_number = scene.fault != Fault.NONE
        if scene.act == Act.OPERATOR and self._now - self._frame_at < self._period:
            self._session.confirm()
            self._deliver(by_operator=True)

    def _labels(self, scene: Scene) -> Iterator[str]:
        """Yield what the signer shows in each frame."""
        due = self._now
        for label, seconds in scene.script:
            due += seconds
            while self._now + self._period <= due:
                yield label
        if scene.act == Act.PALM:
            self._referee.counts["palms"] += 1
            self._referee.stop_due = self._now + self._stop_hold
            while self._referee.stop_due is not None:
                yield PALM
            for _ in range(round(REST_AFTER_PALM / self._period)):
                yield NONE

    @property
    def _stop_hold(self) -> float:
        """The seconds for which the signer must hold a palm in order to stop the vehicle."""
        rule = self._language.immediate[PALM]
        return rule.hold_as_digit if self._signer.may_be_in_number else rule.hold

    def _begin_fault(self, fault: Fault) -> None:
        """Do what happens once, at the start of a fault."""
        if fault in (Fault.NEW_IDS, Fault.DARE_RESTART):
            self._ids = count(1) if fault == Fault.DARE_RESTART else self._ids
            for person in self._draw.sample(self._people, len(self._people)):
                person.former = replace(person, former=None)
                person.track_id, person.message = next(self._ids), None
        if fault == Fault.DARE_RESTART:
            self._wait(self._draw.uniform(1.5, 3))
        elif fault == Fault.CLOCK_JUMP:
            self._clock_offset += self._draw.choice((-100, -3, 3, 100))
        elif fault == Fault.CADDIAN_RESTART:
            was_stopped = self._session.status.stop_in_force
            self._session = Session(SETTINGS, self._language)
            if was_stopped:  # as the node learns from its record of the stop
                self._session.take_over_stop()
        elif fault == Fault.FOLLOWER_RESTART:
            self._start_follower()

    def _start_follower(self) -> None:
        self._follower = Follower(FollowerSettings(start_following=self._start_following))
        self._follower.hear_status(self._status)
        self._referee.may_move = self._start_following and not self._referee.is_stopped
        self._referee.leader, self._referee.near_at = None, -math.inf

    def _wait(self, seconds: float) -> None:
        """Let the follower's timer run, with no frames."""
        for _ in range(round(seconds / self._period)):
            self._tick(NONE, Fault.NO_FRAMES, False)
            self._now += self._period

    def _tick(self, label: str, fault: Fault, is_last: bool) -> None:
        """Let one frame period pass, and judge the velocity. `is_last` is the fault's last tick."""
        referee, now = self._referee, self._now
        is_skipped = fault == Fault.SLOW_CAMERA and now - self._frame_at < SLOW_PERIOD
        is_flicker = fault == Fault.FLICKER and round(now / self._period) % 3 > 0
        is_palm_unseen = fault in (Fault.NO_FRAMES, Fault.CADDIAN_RESTART) or is_flicker
        if referee.stop_due is not None and is_palm_unseen:
            referee.stop_due = now + self._stop_hold
        referee.pass_time(self._people, now)
        if fault != Fault.NO_FRAMES and not is_skipped:
            self._send_frame(NONE if is_flicker and label == PALM else label, fault, is_last)
        referee.counts["frames"] += 1
        motion = self._follower.motion(now)
        self._is_moving = any(motion)
        referee.judge_motion(motion, self._people, now)

    def _send_frame(self, label: str, fault: Fault, is_last: bool) -> None:
        """Give one frame to the session, unless its node is down, and then to the follower."""
        now = self._now
        waited, self._frame_at = now - self._frame_at, now
        self._restamp(fault)
        visible = [p for p in self._people if fault != Fault.OUT_OF_VIEW or p is not self._signer]
        for person in visible:
            person.seen_at = now
        if fault != Fault.CADDIAN_RESTART:
            self._session.update(self._stamp, *self._action(label, fault, visible), waited)
            self._deliver()
            self._follower.guard.hear_heartbeat(now)
            self._referee.caddian_heard_at = now
            self._referee.judge_stop(now)
        self._follower.see(self._tracks(fault, visible, is_last), now)

    def _restamp(self, fault: Fault) -> None:
        """Give the present frame its stamp."""
        stamp = round((self._now + self._clock_offset) * 1e9)
        if fault == Fault.SLIPPING_STAMPS and self._draw.random() < SLIP_CHANCE:
            stamp = self._stamp - 10**6
        stamp = {Fault.FROZEN_STAMPS: self._stamp, Fault.ZERO_STAMPS: 0}.get(fault, stamp)
        if stamp > self._stamp:
            self._referee.frame_times = self._referee.frame_times[1], self._now
        self._stamp = stamp

    def _action(
        self, label: str, fault: Fault, visible: list[Person]
    ) -> tuple[FrameLabels, VisibleDivers]:
        """Return what dare_node would say of the hands in this frame."""
        score = self._draw.choice(NOT_NUMBERS) if fault == Fault.NOT_A_NUMBER else 0.95
        frame, owner = FrameLabels(label, score, label != NONE), self._signer.track_id
        beside = FAINT_PALM if fault == Fault.FAINT_PALM_BESIDE else REST
        labels = {each.track_id: REST if each is self._signer else beside for each in visible}
        if fault == Fault.OUT_OF_VIEW:  # a palm that is too near hides its diver
            frame, owner = FAINT_PALM if label == PALM else REST, 0
        elif fault == Fault.NOBODYS_HAND:
            owner = 0
        return frame, VisibleDivers(owner, labels)

    def _tracks(self, fault: Fault, visible: list[Person], is_last: bool) -> Any:
        """Stand in for this frame's DiverArray."""
        divers = [_diver(each.track_id, each.bearing, FAR) for each in visible]
        nearest = FAR if divers else math.nan
        if fault == Fault.NOT_A_NUMBER:
            name = self._draw.choice(("bearing", "elevation", "range"))
            setattr(divers[0], name, self._draw.choice(NOT_NUMBERS))
        elif fault == Fault.NEAR_AND_UNDETECTED:
            nearest = NEAR
        elif fault in _NEAR_FAULTS:
            is_known = fault != Fault.NEAR_DIVER_WITHOUT_RANGE
            is_wrong = fault == Fault.NEAR_DIVER_WITH_WRONG_RANGE and is_last
            is_wrong &= self._now - self._referee.near_at < 2 * self._period
            metres = WRONG_RANGE if is_wrong else NEAR if is_known else math.nan
            divers.append(_diver(STRANGER + self._referee.counts["scenes"], 0.0, metres, is_known))
        if fault in _NEAR_FAULTS:
            self._referee.near_at = self._now
        return SimpleNamespace(
            header=self._header,
            divers_known=True,
            divers=divers,
            nearest_range_known=not math.isnan(nearest),
            nearest_range=nearest,
        )

    @property
    def _header(self) -> Any:
        seconds, nanoseconds = divmod(self._stamp, 10**9)
        return SimpleNamespace(stamp=SimpleNamespace(sec=seconds, nanosec=nanoseconds))

    def _deliver(self, by_operator: bool = False) -> None:
        """Pass the session's commands and statuses to the referee and the follower."""
        for report in self._session.take_reports():
            if isinstance(report, Command):
                self._referee.judge_command(report, self._people, by_operator)
                fields = report_message(report, _message)[2]
                self._follower.obey(SimpleNamespace(header=self._header, **fields))
            elif isinstance(report, Status):
                self._status = SimpleNamespace(**vars(report), sends_heartbeat=True)
                self._follower.hear_status(self._status)


def dives(scenes: int, seed: int, language: str = "caddian") -> Iterator[Referee]:
    """Play that many scenes in a shipped language, and yield each dive's referee."""
    loaded = load_language(language)
    for number, first in enumerate(range(0, scenes, SCENES_PER_DIVE)):
        referee = Referee()
        FaultyDive(seed * 10**6 + number, referee, loaded).play(
            min(SCENES_PER_DIVE, scenes - first)
        )
        yield referee
