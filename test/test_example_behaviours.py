"""The example planner, displays and avoider. test_follower.py has the follower."""

import math
from pathlib import Path

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, Twist
from hypothesis import given
from hypothesis import strategies as st
from nav_msgs import msg as nav_msgs
from onboard_vision.msg import (
    DiverCommand,
    DiverOrder,
    DiverStatus,
    GroundPosition,
    RobotBox,
    RobotBoxArray,
    RobotTrack,
    RobotTrackArray,
)
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA

from examples.avoider import AvoiderSettings, steer, steer_on_field
from examples.goal_planner import Goal, PlannerSettings, plan
from examples.status_display import DisplaySettings, draw, words_of

ROOT = Path(__file__).parents[1]
FACING_Y = Goal(10.0, 20.0, -5.0, math.pi / 2)


def order(name, *numbers, here=False):
    return DiverOrder(action=getattr(DiverOrder, name), numbers=list(numbers), here=here)


def places(*orders, **settings):
    """Plan the orders from FACING_Y, and return each goal's position."""
    goals = plan(orders, FACING_Y, PlannerSettings(**settings))
    return [tuple(round(value, 6) for value in (goal.x, goal.y, goal.z)) for goal in goals]


def box(x_min, x_max, bearing=None):
    known = bearing is not None
    return RobotBox(
        x_min=float(x_min),
        x_max=float(x_max),
        bearing_known=known,
        bearing=bearing if known else math.nan,
    )


def tracked(x, y, velocity_y=0.0):
    position = GroundPosition(known=True, x=float(x), y=float(y))
    robot = RobotTrack(position=position, velocity_known=True, velocity_y=velocity_y)
    return RobotTrackArray(robots=[robot])


def test_moves_are_relative_with_z_up():
    assert places(order("UP", 2), order("BACKWARDS", 3), order("DOWN", 4)) == [
        (10, 20, -3),
        (10, 17, -3),
        (10, 17, -7),
    ]


def test_errands_return_to_where_the_diver_signed():
    errand = order("BOAT"), order("CARRY"), order("HERE")
    assert places(*errand) == [(0, 0, -0.5), (0, 0, -0.5), (10, 20, -5)]
    photos = order("PHOTO", 3), order("PHOTO"), order("PHOTO", here=True)
    assert places(*photos, seabed_depth=12) == [(10, 20, -9), (10, 20, -9), (10, 20, -5)]


def test_a_mosaic_is_a_lawnmower_ahead_and_to_the_left():
    assert [(x, y) for x, y, _ in places(order("MOSAIC", 4, 3), lane_spacing=2)] == [
        (10, 20),
        (10, 24),
        (8.5, 24),
        (8.5, 20),
        (7, 20),
        (7, 24),
    ]


@given(
    st.lists(
        st.builds(order, st.sampled_from(["UP", "DOWN", "PHOTO"]), st.integers(0, 2**32 - 1)),
        min_size=1,
    )
)
def test_depth_is_bounded(orders):
    assert all(-8 <= z <= -1 for _, _, z in places(*orders, min_depth=1, max_depth=8))


@given(st.floats(-60, 0.9), st.sampled_from(["UP", "DOWN", "BACKWARDS"]), st.integers(1, 10))
def test_an_order_is_refused_or_goes_its_own_way_and_no_further(z, name, metres):
    wanted = {"UP": metres, "DOWN": -metres, "BACKWARDS": 0}[name]
    try:
        (goal,) = plan([order(name, metres)], Goal(0, 0, z, 0), PlannerSettings())
    except ValueError:
        assert (name, z < -20) == ("DOWN", True)
    else:
        assert min(wanted, 0) - 1e-9 <= goal.z - z <= max(wanted, 0) + 1e-9


def test_odometry_far_above_the_surface_is_refused():
    with pytest.raises(ValueError, match="_ned"):
        plan([order("DOWN", 2)], Goal(0, 0, 5, 0), PlannerSettings())


@pytest.mark.parametrize("bad", [order("UNKNOWN"), order("UP"), order("MOSAIC", 1, 2**32 - 1)])
def test_one_bad_order_drops_the_mission(bad):
    with pytest.raises(ValueError, match=r"no order|lanes"):
        places(order("UP", 1), bad)


def test_the_planner_publishes_a_path_from_the_vehicles_pose(ros, monkeypatch):
    monkeypatch.chdir(ROOT)
    paths, goals = ros.listen(nav_msgs.Path, "goal_path"), ros.listen(PoseStamped, "goal_pose")
    planner = ros.start_example("goal_planner", "-p", "max_depth:=6", "-p", "odometry_timeout:=600")
    vehicle, diver = (
        ros.advertise(nav_msgs.Odometry, "odom"),
        ros.advertise(DiverCommand, "diver/command"),
    )
    odometry = nav_msgs.Odometry()
    odometry.header.frame_id = "map"
    pose = odometry.pose.pose
    pose.position.x, pose.position.z = 10.0, -4.0
    pose.orientation.z = pose.orientation.w = math.sqrt(0.5)
    diver.publish(DiverCommand(id=1, orders=[order("UP", 1), order("UNKNOWN")]))

    def plans_from_odometry():
        vehicle.publish(odometry)
        diver.publish(DiverCommand(id=2, orders=[order("DOWN", 5), order("MOSAIC", 2, 1)]))
        ros.spin(0.1)
        return any(path.header.frame_id == "map" for path in paths)

    ros.wait(plans_from_odometry)
    path = next(path for path in paths if path.header.frame_id == "map")
    points = [each.pose.position for each in path.poses]
    assert [(round(at.x), round(at.y), at.z) for at in points] == [
        (10, 0, -6),
        (10, 0, -6),
        (10, 2, -6),
        (9, 2, -6),
        (9, 0, -6),
    ]
    ros.wait(lambda: path.poses[-1] in goals)
    assert {len(each.poses) for each in paths} == {5}
    diver.publish(DiverCommand(id=3, orders=[order("STOP")]))
    ros.wait(lambda: len(paths[-1].poses) == 1 and goals[-1] == paths[-1].poses[0])
    assert goals[-1].pose.position == pose.position
    odometry.header.frame_id, pose.position.z = "world_ned", 3.0

    def plans_in_ned():
        vehicle.publish(odometry)
        diver.publish(DiverCommand(id=4, orders=[order("DOWN", 2), order("BACKWARDS", 1)]))
        ros.spin(0.1)
        return paths[-1].header.frame_id == "world_ned"

    ros.wait(plans_in_ned)
    at = next(path for path in paths if path.header.frame_id == "world_ned").poses[-1].pose.position
    assert (at.x, at.y, at.z) == pytest.approx((10, -1, 5))
    assert planner.stop() == 0
    assert "dropped command 1" in planner.output


def test_the_planner_sends_the_vehicle_to_no_place_from_old_odometry(ros, monkeypatch):
    monkeypatch.chdir(ROOT)
    paths = ros.listen(nav_msgs.Path, "goal_path")
    planner = ros.start_example("goal_planner", "-p", "odometry_timeout:=0.3")
    vehicle = ros.advertise(nav_msgs.Odometry, "odom")
    diver = ros.advertise(DiverCommand, "diver/command")
    odometry = nav_msgs.Odometry()
    odometry.header.frame_id = "map"

    def stops_in(frame):
        if frame == "map":
            vehicle.publish(odometry)
        diver.publish(DiverCommand(orders=[order("STOP")]))
        ros.spin(0.1)
        return paths and paths[-1].header.frame_id == frame

    ros.wait(lambda: stops_in("map"))
    ros.wait(lambda: stops_in("base_link"))
    diver.publish(DiverCommand(id=7, orders=[order("DOWN", 1)]))
    ros.wait(lambda: "dropped command 7: the odometry has stopped" in planner.output)


def test_the_lights_follow_the_status_and_go_out_with_it(ros, monkeypatch):
    monkeypatch.chdir(ROOT)
    lights = ros.listen(ColorRGBA, "diver/light")
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    statuses = ros.node.create_publisher(DiverStatus, "diver/status", latched)
    ros.start_example("status_lights")

    def shows(*colour):
        ros.wait(lambda: lights and (lights[-1].r, lights[-1].g, lights[-1].b) == colour)

    for state, colour in (
        ("CONFIRMING", (1, 0.5, 0)),
        ("REFUSED", (1, 0, 0)),
        ("READY", (0, 1, 0)),
    ):
        statuses.publish(DiverStatus(state=getattr(DiverStatus, f"STATE_{state}")))
        shows(*colour)
    ros.node.destroy_publisher(statuses)
    shows(0, 0, 0)


def test_the_display_shows_each_read_back_and_goes_offline_with_the_node(ros, monkeypatch):
    monkeypatch.chdir(ROOT)
    images = ros.listen(Image, "diver/display", 1)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    statuses = ros.node.create_publisher(DiverStatus, "diver/status", latched)
    ros.start_example("status_display", "-p", "width:=320", "-p", "height:=200")

    def shows(*words):
        picture = draw(*words, DisplaySettings(width=320, height=200)).tobytes()
        ros.wait(lambda: images and images[-1].data.tobytes() == picture)
        return picture

    pictures = set()
    for words in ("down 5 m", "down 3 m"):
        statuses.publish(DiverStatus(state=DiverStatus.STATE_CONFIRMING, read_back=words))
        pictures.add(shows("CONFIRM?", "yellow", words))
    ros.node.destroy_publisher(statuses)
    assert len({*pictures, shows(*words_of(None))}) == 3


@pytest.mark.parametrize("orders", [1, 4, 32])
def test_a_read_back_fills_the_display_and_is_never_cut(orders):
    text = ", then ".join(["mosaic 12 m by 34 m"] * orders)
    ink = np.array(draw("CONFIRM?", "yellow", text, DisplaySettings()))[90:].any(2)
    rows, columns = np.flatnonzero(ink.any(1)), np.flatnonzero(ink.any(0))
    assert 0 < rows[0] < rows[0] + 150 < rows[-1] < ink.shape[0] - 1
    assert 0 < columns[0] < columns[0] + 400 < columns[-1] < ink.shape[1] - 1


@pytest.mark.parametrize(
    ("robots", "turn"),
    [
        ([box(200, 300)], -1),
        ([box(340, 440)], 1),
        ([box(340, 440, bearing=0.1)], -1),
        ([box(290, 310), box(330, 480)], 1),
    ],
)
def test_the_avoider_slows_and_turns_from_the_robot_most_in_its_way(robots, turn):
    twist = steer(robots, AvoiderSettings())
    assert 0 < twist.linear.x < AvoiderSettings().speed
    assert twist.angular.z * turn > 0


def test_the_avoider_walks_only_while_the_way_is_open():
    settings = AvoiderSettings()
    clear, blocked = steer([], settings), steer([box(170, 470)], settings)
    assert (clear.linear.x, clear.angular.z) == (settings.speed, 0)
    assert (blocked.linear.x, abs(blocked.angular.z)) == (0, settings.turn_rate)
    assert steer([box(math.nan, 100)], settings) == Twist()


def test_the_avoider_heeds_robots_in_its_lane_and_those_about_to_enter_it():
    settings = AvoiderSettings()
    for harmless in (tracked(-0.5, 0), tracked(1, 0.8), tracked(1, 0.8, 0.2)):
        assert steer_on_field(harmless, settings) == steer([], settings)
    crossing, blocked = (
        steer_on_field(each, settings) for each in (tracked(1, 0.8, -0.3), tracked(0.4, -0.1))
    )
    assert 0 < crossing.linear.x < settings.speed
    assert crossing.angular.z < 0
    assert (blocked.linear.x, blocked.angular.z) == (0, settings.turn_rate)
    assert steer_on_field(tracked(math.nan, 0), settings) == Twist()


def test_the_avoider_stops_before_its_first_input_when_it_goes_stale_and_on_exit(ros, monkeypatch):
    monkeypatch.chdir(ROOT)
    velocities = ros.listen(Twist, "cmd_vel")
    avoider = ros.start_example("avoider")
    detector = ros.advertise(RobotBoxArray, "robot_boxes")

    def moves():
        detector.publish(RobotBoxArray(robots=[box(200, 300)]))
        ros.spin(0.05)
        return velocities[-1].linear.x > 0 and velocities[-1].angular.z < 0

    ros.wait(lambda: velocities)
    assert velocities[0] == Twist()
    ros.wait(moves)
    ros.wait(lambda: velocities[-1] == Twist())
    field = ros.advertise(RobotTrackArray, "robots")
    ros.wait(moves)

    def follows_the_field():
        field.publish(tracked(1, -0.2))
        moves()
        return all(each.angular.z > 0 for each in velocities[-5:])

    ros.wait(follows_the_field)
    assert avoider.stop() == 0
    ros.wait(lambda: velocities[-1] == Twist())
