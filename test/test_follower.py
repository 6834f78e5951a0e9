import math

import pytest
from geometry_msgs.msg import Twist
from hypothesis import given
from hypothesis import strategies as st
from onboard_vision.msg import Diver, DiverArray, DiverCommand, DiverOrder
from test_example_behaviours import ROOT, order

from examples.follower import Follower, FollowerSettings, Motion


def diver(track_id=1, metres=4.0, bearing=0.0, **fields):
    known = {"bearing_known": True, "range_known": metres is not None}
    return Diver(track_id=track_id, range=metres or math.nan, bearing=bearing, **known, **fields)


class Run:
    def __init__(self):
        self.follower, self.now = Follower(FollowerSettings()), 0.0

    def see(self, *divers, seconds=0.1):
        """The motions of that many seconds."""
        motions = []
        for _ in range(round(10 * seconds)):
            self.now += 0.1
            self.follower.see(DiverArray(divers=list(divers)), self.now)
            motions.append(self.follower.motion(self.now))
        return motions


def test_it_turns_to_the_diver_and_keeps_its_distance():
    (far,), (near,) = Run().see(diver(bearing=0.3)), Run().see(diver(metres=1.5, bearing=-0.3))
    assert min(far.forward, far.turn) > 0 > max(near.forward, near.turn)
    assert Run().see(diver(metres=2.5))[0].forward == 0


@given(st.floats(0.1, 1.29) | st.none(), st.floats(0.1, 30), st.booleans())
def test_it_never_closes_on_a_diver_who_is_near_or_at_an_unknown_range(near, far, is_estimate):
    run = Run()
    run.see(diver())
    assert run.see(diver(1, far), diver(2, near, range_estimated=is_estimate))[0].forward <= 0


def test_it_holds_still_without_its_diver_and_takes_no_other():
    run = Run()
    run.see(diver())
    run.see(diver(), diver(2))
    assert set(run.see(diver(2), seconds=10)) == {Motion()}
    assert run.see(diver(2), diver(3))[0].forward > 0
    assert run.follower.motion(run.now + 1) == Motion()


def test_it_obeys_moves_and_stop_and_follows_whoever_calls_it():
    run = Run()
    run.see(diver())
    run.follower.obey(DiverCommand(orders=[order("UP", 2), order("BACKWARDS", 1)]))
    motions = run.see(diver(), seconds=12)
    assert [sum(each) / 10 for each in zip(*motions, strict=True)] == pytest.approx(
        [-1, 2, 0], abs=0.1
    )
    assert motions[-1] == Motion()
    for last in (order("STOP"), DiverOrder(action=DiverOrder.CUSTOM, name="dance")):
        run.follower.obey(DiverCommand(orders=[order("DOWN", 5), last]))
        assert run.see(diver()) == [Motion()]
    both = (diver(signing=True), diver(2, bearing=-0.4))
    run.see(*both)
    run.follower.obey(DiverCommand(orders=[order("HERE")], diver_id=2))
    assert run.see(*both)[0].turn < 0


def test_it_does_not_pass_a_near_diver_who_has_just_left_the_view():
    run = Run()
    run.see(diver())
    run.see(diver(), diver(2, 1.6, bearing=0.5))
    assert sum(each.forward for each in run.see(diver(), seconds=3.5)) / 10 < 0.3
    assert run.see(diver(), seconds=1)[-1].forward > 0.5


def test_it_waits_for_a_caller_who_is_briefly_out_of_view():
    run = Run()
    run.see(diver(), diver(2))
    run.follower.obey(DiverCommand(orders=[order("HERE")], diver_id=2))
    assert set(run.see(diver(), seconds=2)) == {Motion()}
    assert run.see(diver(), diver(2, bearing=-0.4))[0].turn < 0


@pytest.mark.parametrize("side", [1, -1])
def test_it_does_not_rise_or_sink_toward_a_near_diver(side):
    run, target = Run(), diver(elevation=0.3 * side)
    assert run.see(target)[0].up * side > 0
    assert run.see(target, diver(2, 0.6, elevation=0.4 * side))[0].up == 0
    assert run.see(target, diver(2, 0.6, elevation=-0.4 * side))[0].up * side > 0


@pytest.mark.parametrize(("blocked", "goes"), [(3, True), (60, False)])
def test_a_move_waits_for_room_but_not_for_long(blocked, goes):
    run = Run()
    run.follower.obey(DiverCommand(orders=[order("UP", 2)]))
    assert set(run.see(diver(metres=0.8), seconds=blocked)) == {Motion()}
    assert (run.see(diver())[0].up > 0) == goes


def test_the_node_holds_still_when_its_input_dies_and_on_stop(ros, monkeypatch):
    monkeypatch.chdir(ROOT)
    speeds, follower = ros.listen(Twist, "cmd_vel"), ros.start_example("follower")
    camera = ros.advertise(DiverArray, "diver/tracks")
    commands = ros.advertise(DiverCommand, "diver/command")

    def forward():
        camera.publish(DiverArray(divers=[diver()]))
        ros.spin(0.05)
        return speeds and speeds[-1].linear.x

    ros.wait(forward)
    ros.wait(lambda: speeds[-1] == Twist())
    ros.wait(forward)
    commands.publish(DiverCommand(orders=[order("STOP")]))
    ros.wait(lambda: not any(forward() for _ in range(5)))
    assert follower.stop() == 0
