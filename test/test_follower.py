"""The example follower and its motion guard."""

import math
import signal

import pytest
from geometry_msgs.msg import Twist
from hypothesis import given
from hypothesis import strategies as st
from onboard_vision.msg import Diver, DiverAction, DiverArray, DiverCommand, DiverOrder, DiverStatus
from test_example_behaviours import ROOT, order

from examples.follower import Follower, FollowerSettings
from examples.motion_guard import Motion

STILL = {Motion()}


def diver(track_id=1, metres=4.0, bearing=0.0, **fields):
    known = {"bearing_known": True, "range_known": metres is not None}
    return Diver(track_id=track_id, range=metres or math.nan, bearing=bearing, **known, **fields)


def stamped(message, seconds):
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(seconds * 1e9), 10**9)
    return message


class Run:
    """A follower that has watched `first` for a second. Its status asks for no heartbeat."""

    def __init__(self, *first, start_following=True):
        self.follower, self.now = Follower(FollowerSettings(start_following=start_following)), 1.0
        self.follower.hear_status(DiverStatus(state=DiverStatus.STATE_READY))
        self.latest = self.see(*(first or [diver()]), seconds=1)[-1]

    def see(self, *divers, seconds=0.1, rate=10, stamp=None, **fields):
        """Show these divers for that many seconds, and return the follower's motions."""
        motions = []
        for _ in range(round(rate * seconds)):
            self.now += 1 / rate
            tracks = DiverArray(**({"divers_known": True, "divers": list(divers)} | fields))
            self.follower.see(stamped(tracks, stamp(self.now) if stamp else self.now), self.now)
            motions.append(self.follower.motion(self.now))
        return motions

    def obey(self, *orders, by=1):
        self.follower.obey(stamped(DiverCommand(orders=list(orders), diver_id=by), self.now))
        return self


def test_it_starts_idle_and_follows_whoever_calls_it():
    both = (diver(bearing=0.4), diver(2, bearing=-0.4))
    run = Run(*both, start_following=False)
    assert set(run.see(*both, seconds=2)) == STILL
    (motion,) = run.obey(order("HERE"), by=2).see(*both)
    assert motion.turn < 0 < motion.forward


@pytest.mark.parametrize("is_estimate", [False, True])
def test_it_lets_a_diver_come_near_enough_to_sign_and_backs_away_from_one_too_near(is_estimate):
    for metres in (2.5, 1.5, 1.05):
        assert Run(diver(metres=metres, range_estimated=is_estimate)).latest.forward == 0
    assert Run(diver(metres=0.7, range_estimated=is_estimate)).latest.forward < 0


@given(st.floats(max_value=1.25, width=32) | st.none(), st.floats(0.1, 30), st.booleans())
def test_it_never_closes_on_a_diver_who_is_near_or_at_an_unknown_range(near, far, is_estimate):
    assert Run().see(diver(1, far), diver(2, near, range_estimated=is_estimate))[0].forward <= 0


@pytest.mark.parametrize(("nearest", "goes"), [(3.0, True), (0.5, False), (math.nan, False)])
def test_it_does_not_close_on_a_thing_that_is_not_detected(nearest, goes):
    run = Run()
    motions = run.see(diver(), nearest_range_known=True, nearest_range=nearest)
    motions += run.see(diver(), seconds=2, nearest_range_known=True, nearest_range=4.0)
    assert {each.forward > 0 for each in motions} == {goes}


@pytest.mark.parametrize("command", ["HERE", "UP", "DOWN", "BACKWARDS"])
@pytest.mark.parametrize("ranges", [[0.6], [None], [0.6, 9.0], [math.inf]])
def test_it_keeps_clear_on_every_axis_of_a_near_diver_who_has_left_the_view(ranges, command):
    run = Run()
    for metres in ranges:
        run.see(diver(), diver(2, metres, elevation=0.35))
    run.obey(order(command, *[2] * (command != "HERE")))
    assert set(run.see(diver(), seconds=3.5)) == STILL
    assert any(run.see(diver(), seconds=1)[-1])


def test_a_far_diver_without_a_track_id_does_not_stand_for_a_near_one_who_has_left_the_view():
    run, far = Run(), diver(Diver.UNKNOWN_TRACK, 5.0)
    run.see(diver(), far, diver(Diver.UNKNOWN_TRACK, 0.8))
    assert set(run.see(diver(), far, seconds=3.5)) == STILL
    assert run.see(diver(), far, seconds=1)[-1].forward > 0


def test_a_near_thing_that_stereo_loses_stays_in_the_way_until_a_range_clears_it():
    run = Run()
    run.see(diver(), nearest_range_known=True, nearest_range=0.5)
    assert set(run.see(diver(), seconds=10)) == STILL
    run.see(diver(), nearest_range_known=True, nearest_range=3.8)
    assert run.see(diver(), seconds=5)[-1].forward > 0


def test_it_does_not_pass_a_diver_who_has_just_left_the_view():
    run = Run()
    run.see(diver(), diver(2, 1.6, bearing=0.5))
    assert sum(each.forward for each in run.see(diver(), seconds=3.5)) / 10 < 0.3


def test_it_waits_for_its_own_diver_and_takes_no_other():
    run = Run()
    assert set(run.see(diver(2), seconds=20)) == STILL
    assert run.see(diver(2), diver(1, bearing=-0.4))[0].turn < 0


@pytest.mark.parametrize("gap", [0, 2])
def test_it_does_not_change_diver_when_the_ids_begin_again(gap):
    run = Run(diver(1, bearing=0.2))
    run.see(diver(1, bearing=0.2), diver(2, bearing=-0.2))
    run.now += gap
    swapped = (diver(2, bearing=0.2), diver(1, bearing=-0.2))
    assert set(run.see(*swapped, seconds=5)) == STILL
    assert run.obey(order("HERE"), by=2).see(*swapped)[0].turn > 0


@pytest.mark.parametrize(("bearing", "goes"), [(0.3, True), (-0.3, False)])
def test_after_a_gap_it_goes_on_only_with_a_lone_diver_who_stayed_put(bearing, goes):
    run = Run(diver(bearing=0.25))
    run.now += 2
    assert any(run.see(diver(bearing=bearing), seconds=1)[-1]) == goes


@pytest.mark.parametrize(
    "camera",
    [
        {"stamp": lambda now: 0},
        {"stamp": lambda now: 2},
        {"stamp": lambda now: 2 + now % 0.3},
        {"stamp": lambda now: 2 + now * 1e-6},
        {"rate": 1.2},
    ],
)
def test_it_holds_still_on_a_hung_or_slow_camera(camera):
    run = Run()
    run.see(diver(), seconds=0.7, **camera)
    assert set(run.see(diver(), seconds=5, **camera)) == STILL


def test_it_makes_ordered_moves_and_holds_still_on_any_other_order():
    signer = diver(metres=1.2)
    run = Run(signer).obey(order("UP", 2), order("BACKWARDS", 1))
    motions = run.see(signer, seconds=12)
    assert [sum(each) / 10 for each in zip(*motions, strict=True)] == pytest.approx(
        [-1, 2, 0], abs=0.1
    )
    assert motions[-1] == Motion()
    for last in (order("STOP"), DiverOrder(action=DiverOrder.CUSTOM, name="dance")):
        assert run.obey(order("DOWN", 5), last).see(diver()) == [Motion()]


@pytest.mark.parametrize(("blocked", "goes"), [(3, True), (60, False)])
def test_a_mission_waits_for_room_but_not_for_long(blocked, goes):
    run = Run().obey(order("UP", 2), order("HERE"))
    assert set(run.see(diver(metres=0.8), seconds=blocked)) == STILL
    assert any(run.see(diver(), seconds=2)[-1]) == goes


def test_a_mission_is_dropped_whole_when_the_tracks_stall_or_show_nothing_of_the_way():
    run = Run().obey(order("UP", 2), order("HERE"))
    assert run.see(diver())[0].up > 0
    run.now += 0.6
    assert set(run.see(diver(), seconds=10)) == STILL
    assert set(run.obey(order("UP", 2)).see(seconds=1, divers_known=False)) == STILL


def test_the_node_moves_only_while_a_stop_could_reach_it_and_none_is_in_force(ros, monkeypatch):
    monkeypatch.chdir(ROOT)
    speeds = ros.listen(Twist, "cmd_vel")
    arguments = ("follower", "-p", "start_following:=true", "-p", "timeout:=2")
    follower, caddian = ros.start_example(*arguments), ros.start("caddian_node")
    tracks = ros.advertise(DiverArray, "diver/tracks")
    actions = ros.advertise(DiverAction, "diver/action")
    frames = iter(range(1, 10**6))

    def moves(label="none", seen=None):
        seconds = next(frames) / 10
        actions.publish(stamped(DiverAction(label=label, score=0.95), seconds))
        tracks.publish(stamped(DiverArray(divers=[seen or diver()]), seconds))
        ros.spin(0.02)
        return bool(speeds) and speeds[-1] != Twist()

    ros.wait(moves)
    ros.wait(lambda: speeds[-1] == Twist())  # the camera is silent
    ros.wait(moves)
    ros.wait(lambda: not moves(seen=diver(bearing=math.inf)))
    ros.wait(moves)
    caddian.popen.send_signal(signal.SIGSTOP)  # it hangs, and still counts as a publisher
    ros.wait(lambda: not moves() and "heartbeat is silent" in follower.output)
    caddian.popen.send_signal(signal.SIGCONT)
    ros.wait(moves)
    ros.wait(lambda: not moves("five") and "sent: stop" in caddian.output)
    ros.wait(lambda: not moves() and "ready" in caddian.output.partition("sent: stop")[2])
    assert follower.stop() == 0
    ros.spin(0.5)
    speeds.clear()
    ros.start_example(*arguments)
    ros.wait(lambda: moves() or len(speeds) > 100)
    assert all(each == Twist() for each in speeds)
    commands = ros.advertise(DiverCommand, "diver/command")
    commands.publish(DiverCommand(orders=[order("HERE")]))
    ros.wait(moves)
