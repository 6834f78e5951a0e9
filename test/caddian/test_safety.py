"""Random faulty scenes break no rule of safety, and do break one when a safeguard is taken out."""

import math
from collections import Counter
from functools import partial

import pytest

from benchmarks.safety.dive import dives
from benchmarks.safety.rules import FORBIDDEN_MOTION, LOST_STOP, WRONG_COMMAND
from dare_ros.caddian import confirmation, session, signers, stop
from dare_ros.caddian.decoder.evidence import FrameLabels
from examples import follower, motion_guard

SCENES = 1000
SEED = 0


def test_no_rule_is_broken_and_the_vehicle_still_works():
    counts = Counter()
    for referee in dives(SCENES, SEED):
        assert referee.violations == []
        counts += referee.counts
    assert counts["commands"] > 50
    assert counts["stops"] >= counts["palms"] > 50
    assert counts["moving frames"] > 2000


def changing(owner, name, change):
    """Replace a method by one whose arguments have been through `change`."""
    original = getattr(owner, name)
    return owner, name, lambda self, *given, **named: original(self, *change(*given, **named))


def setting(module, name, **values):
    """Make a module build one of its settings classes with other values."""
    return module, name, partial(getattr(module, name), **values)


def with_fields(message, **fields):
    return message and type(message)(**(vars(message) | fields))


def unseen_is_a_rest(self, stamp, seconds):
    self.see(stamp, seconds, FrameLabels("none", 1.0, False))


def nobodys_hand_is_everyones(self, hands):
    stray = dict(hands).get(0)
    return {key: stray or own for key, own in hands if key}


def stop_timed_by_the_decoder_s_clock(self, stamp, idle_seconds):
    seconds, self._stamp = (stamp - (self._stamp or stamp)) / 1e9, stamp
    seconds = seconds if 0 < seconds <= 0.7 else 0.0
    self._now += seconds
    return seconds


def keep_every_sighting(self, sighting, window):
    self.sightings.append(sighting)


def seen_in_half_of_the_whole_showing(self, seconds):
    return 2 * sum(each.seconds for each in self.sightings) >= self.sightings[-1].time - self.began


def frames_count_whatever_their_stamps(self, step):
    self._steady_for, self._time = self._steady_for + 0.1, self._time + 0.1


Guard = motion_guard.MotionGuard
# Each fault has the violation that it must cause, and the patches that put it back into the code.
FAULTS = {
    "any start and end confirm": (
        WRONG_COMMAND,
        (confirmation.ConfirmationCheck, "problem", lambda *_: None),
    ),
    "time out of view is a rest": (WRONG_COMMAND, (signers.Signer, "miss", unseen_is_a_rest)),
    "nobody's hand commands": (
        WRONG_COMMAND,
        (signers.Signers, "_own_frames", nobodys_hand_is_everyones),
    ),
    "stop needs usable stamps": (
        LOST_STOP,
        (stop.StopDetector, "_advance", stop_timed_by_the_decoder_s_clock),
    ),
    "a flicker delays stop": (
        LOST_STOP,
        (stop._Showing, "add", keep_every_sighting),
        (stop._Showing, "was_seen_for", seen_in_half_of_the_whole_showing),
    ),
    "stop needs an accepted palm": (LOST_STOP, setting(session, "StopSettings", min_score=2)),
    "a hung camera counts as fresh": (
        FORBIDDEN_MOTION,
        setting(follower, "GuardSettings", min_stamp_step=0),
        (Guard, "_advance", frames_count_whatever_their_stamps),
    ),
    "it moves with no caddian_node": (
        FORBIDDEN_MOTION,
        changing(Guard, "hear_status", lambda status: [with_fields(status, sends_heartbeat=False)]),
    ),
    "a restart of the follower forgets the stop": (
        FORBIDDEN_MOTION,
        changing(
            follower.Follower,
            "hear_status",
            lambda status: [with_fields(status, stop_in_force=False)],
        ),
    ),
    "a restart of caddian_node forgets the stop": (
        FORBIDDEN_MOTION,
        (session.Session, "take_over_stop", lambda self: None),
    ),
    "only divers are in the way": (
        FORBIDDEN_MOTION,
        changing(Guard, "_remember", lambda seen: [with_fields(seen, nearest_range_known=False)]),
    ),
    "who left the view is gone": (FORBIDDEN_MOTION, setting(follower, "GuardSettings", memory=0)),
    "one range frees the way": (
        FORBIDDEN_MOTION,
        setting(follower, "GuardSettings", range_window=0),
    ),
    "an id always means one diver": (
        FORBIDDEN_MOTION,
        setting(follower, "FollowerTuning", restart_time=math.inf, max_jump=math.inf),
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_scenes_find_a_fault_that_is_put_back(monkeypatch, fault):
    violation, *patches = FAULTS[fault]
    for patch in patches:
        monkeypatch.setattr(*patch)
    assert any(referee.counts[violation] for referee in dives(5 * SCENES, SEED))
