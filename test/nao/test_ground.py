"""From hand-made detections to positions, messages and JSON."""

import json
import math

import cv2
import numpy as np
import pytest
from onboard_vision.msg import RobotBox, RobotBoxArray
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from benchmarks.ground_error import MatchTrial, NearTrial, near_scene, random_match, render, watch
from nao_detector_ros.detection.classes import BALL, CLASS_NAMES, GOAL_POST, JERSEYS, ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.drawing import annotate, caption
from nao_detector_ros.field.angular_box import cut_sides
from nao_detector_ros.field.ground import MIN_CAMERA_HEIGHT, GroundProjection
from nao_detector_ros.field.sizes import ObjectSizes
from nao_detector_ros.field.teams import Teams
from nao_detector_ros.nodes import standard_outputs
from nao_detector_ros.observer import Interpreter
from nao_detector_ros.results import box_array_fields, json_fields, read_observation
from nao_detector_ros.simulation.match import CAMERA, CAMERAS, Match, Player
from onboard_common.bags.own_messages import make_message, own_types
from onboard_common.bags.writer import make_header
from onboard_common.detection.detections import Detections
from onboard_common.geometry.calibration import calibrate
from onboard_common.geometry.camera import Camera
from onboard_common.geometry.pose import OPTICAL_IN_BODY, Pose
from onboard_common.geometry.transforms import TransformError
from onboard_common.images.frames import Frame
from onboard_common.nodes.own_messages import make_ros_message

SIZE = (640, 480)
LEVEL = Pose(z=0.5) @ OPTICAL_IN_BODY
CONE = 3  # the id of a class that a user has taught


def see(boxes, pose=LEVEL, camera=CAMERA, size=SIZE, classes=ROBOT, sizes=None, **attributes):
    """Interpret boxes as one frame. `classes` and each attribute are repeated to fit them."""
    xyxy = np.float32(boxes).reshape(-1, 4)
    data = {name: np.resize(values, len(xyxy)) for name, values in attributes.items()}
    found = Detections(xyxy, np.full(len(xyxy), 0.75), np.resize(classes, len(xyxy)), data)
    interpreter = Interpreter([*CLASS_NAMES, "cone"], Teams.parse("Blue, grey", "red"), sizes)
    return interpreter.interpret(found, size, 0, camera, pose and GroundProjection(camera, pose))


def box_of(x, y, width, height, lift=0):
    """Return the LEVEL camera's box of a flat object at (x, y), `lift` metres off the ground."""
    corners = np.array([-y - width / 2, 0.5 - lift - height, -y + width / 2, 0.5 - lift])
    return np.clip(corners / x * 590 + (320, 240) * 2, 0, SIZE * 2)


def standing(x, y, **more):
    return Match((Player(x - 0.3, y, "red", speed=0, **more),), sweep=0)


def test_positions_and_tracks_meet_their_target_given_true_boxes():
    trials = [MatchTrial(tilt) for tilt in (0, 1)]
    for match in map(random_match, range(3)):
        frames = watch(match, None)
        for trial in trials:
            trial.run(match, frames)
    for trial in trials:
        for name in ("each box", "tracks in view", "range, no pose"):
            assert np.median(trial.errors[name].shares) < 0.05
            assert np.mean(trial.errors[name].inside) > 0.88
        assert np.median(trial.speed_errors) < 0.07
        assert (trial.dropped, trial.ghosts) == (0, 0)


@pytest.mark.parametrize("heights", [[0.95], [0.57, 0.95]])
def test_taller_robots_are_placed_rightly_once_their_height_is_given(heights):
    match = random_match(0, heights)
    frames = watch(match, None)
    told = MatchTrial(0, ObjectSizes(robot_height=heights[0], tallest_robot_height=heights[-1]))
    not_told = MatchTrial(0)
    for trial in (told, not_told):
        trial.run(match, frames)
    errors = told.errors["each box"]
    assert told.dropped == 0
    assert np.median(errors.shares) < 0.05
    assert np.mean(errors.inside) > 0.9
    assert np.mean(errors.shares) < 0.6 * np.mean(not_told.errors["each box"].shares)


def test_a_larger_ball_is_kept_and_placed_once_its_diameter_is_given():
    box = box_of(1.8, 0.2, 0.4, 0.4)
    assert see(box, classes=BALL).balls == []
    (ball,) = see(box, classes=BALL, sizes=ObjectSizes(ball_diameter=0.4)).balls
    assert (ball.position.x, ball.position.y) == pytest.approx((1.8, 0.2), abs=0.06)


def test_the_real_detectors_near_robots_lie_inside_their_ellipses():
    trial, detector = NearTrial(1), Detector()
    for match, time in map(near_scene, range(40)):
        if math.hypot(*match.positions(time)[0]) < 0.7:  # the others show their shins
            trial.run(match, render(match, time, "top", detector))
    near = trial.groups["shins out of view"]
    assert near.flagged == len(near.errors.inside) >= 4
    assert np.mean(near.errors.inside) >= 0.8
    assert near.too_far == 0


@pytest.mark.parametrize(
    ("bottom", "detector_says_cut", "is_flagged"),
    [
        (478, 0, True),  # at the border, whatever the detector says
        (455, -1, True),
        (455, 0, False),
        (400, -1, False),
        (400, 1, True),
    ],
)
def test_a_box_that_stops_short_of_the_border_may_still_be_cut_off(
    bottom, detector_says_cut, is_flagged
):
    match = standing(0.6, 0)
    box = [*match.boxes(0)[0, :3], bottom]
    pose = match.head(0) @ CAMERAS["top"]
    (robot,) = see(box, pose, fallen=0, feet_cut_off=detector_says_cut).robots
    assert robot.feet_cut_off == is_flagged
    if is_flagged:
        assert abs(robot.position.x - 0.6) < 2 * robot.range.stddev


def test_marked_field_lines_lie_where_they_should_under_real_poses(data):
    gaps, corners = [], []
    for line in (data / "nao/poses.jsonl").read_text().splitlines():
        real = json.loads(line)
        (fx, fy), (cx, cy) = real["focal"], real["centre"]
        camera = Camera(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.zeros(5), False, *SIZE)
        pose = Pose(*real["translation"], *real["rotation_xyzw"]) @ OPTICAL_IN_BODY
        # A post has no known size, so it stands exactly where its foot's ray meets the ground.
        # Its box is tall, because a square one would reach below the foot.
        boxes = [(x - 3, y - 20, x + 3, y) for x, y in np.add(list(real["marked"].values()), 0.5)]
        posts = see(boxes, pose, camera, classes=GOAL_POST).goal_posts
        if len(posts) < 6 or any(
            cut_sides(each.box, SIZE)[3] or not each.position for each in posts
        ):
            continue
        feet = {}
        for name, post in zip(real["marked"], posts, strict=True):
            away = complex(post.position.x - pose.x, post.position.y - pose.y)
            feet[name] = away * (1 - 0.05 / abs(away))
        border, side = (feet[f"{n}_line_1"] - feet[f"{n}_line_0"] for n in ("border", "connecting"))
        middle = (feet["goal_box_line_0"] + feet["goal_box_line_1"]) / 2 - feet["border_line_0"]
        gaps.append(abs((middle / border).imag) * abs(border))
        corners.append(math.degrees(math.acos(abs((side / border).real) / abs(side / border))))
    assert len(gaps) > 70
    assert np.median(gaps) == pytest.approx(0.57, abs=0.015)
    assert np.median(corners) == pytest.approx(88, abs=1)


def test_a_near_robot_is_placed_by_both_cameras():
    match = standing(0.6, 0.1)
    upper, lower = (
        see(match.boxes(0, name), match.head(0) @ mount).robots[0]
        for name, mount in CAMERAS.items()
    )
    assert (upper.feet_cut_off, lower.feet_cut_off) == (True, False)
    assert (lower.position.x, lower.position.y) == pytest.approx((0.6, 0.1), abs=0.04)
    assert abs(upper.position.x - 0.6) < 2 * upper.range.stddev
    assert upper.range.stddev > 3 * lower.range.stddev


def test_distortion_is_undone():
    match, lens = standing(2, 0.8), np.array([-0.25, 0.05, 0, 0, 0])
    left, top, right, bottom = (match.boxes(0)[0] - (320, 240) * 2) / 590
    x, y = (left + right) / 2, (top + bottom) / 2
    rays = np.array([(left, y, 1), (x, top, 1), (right, y, 1), (x, bottom, 1)])
    bent = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), CAMERA.matrix, lens)[0][:, 0] + 0.5
    pose = match.head(0) @ CAMERAS["top"]
    (robot,) = see(
        bent[range(4), [0, 1, 0, 1]], pose, Camera(CAMERA.matrix, lens, False, *SIZE)
    ).robots
    assert (robot.position.x, robot.position.y) == pytest.approx((2, 0.8), abs=0.06)


def test_with_no_pose_the_range_comes_from_the_size_or_is_unknown():
    boxes = [box_of(3, 1, 0.26, 0.55), (200, 0, 400, 300), box_of(2, 0, 0.55, 0.2)]
    whole, legs, lying = see(boxes, None).robots
    assert whole.range.mean == pytest.approx(math.hypot(3, 1) + 0.09, rel=0.01)
    assert 0.05 < whole.range.stddev / whole.range.mean < 0.15
    assert (whole.position, legs.range, lying.range) == (None, None, None)
    assert see(boxes, None, None).robots[0].range is None


@pytest.mark.parametrize(
    ("box", "class_id", "stands"),
    [
        (box_of(3, 0, 0.26, 0.55), ROBOT, True),
        (box_of(9, 0, 0.26, 0.55, lift=0.45), ROBOT, True),  # a tilt error of 3 degrees
        (box_of(3, 0, 0.55, 0.15), ROBOT, True),
        (box_of(3, 0, 0.26, 0.55, lift=0.8), ROBOT, False),  # on a table
        (box_of(4, 0, 0.5, 1.75), ROBOT, False),  # a referee
        (box_of(1.4, 0, 0.03, 0.06), ROBOT, False),
        (box_of(3, 0, 0.1, 0.1), BALL, True),
        (box_of(5, 0, 0.2, 0.2, lift=1.5), BALL, False),  # a face
        (box_of(2, 0, 0.5, 0.5), BALL, False),
        (box_of(4, 0, 0.1, 0.9), GOAL_POST, True),
    ],
)
def test_what_cannot_stand_on_the_field_is_dropped_only_given_a_pose(box, class_id, stands):
    observation = see(box, classes=class_id)
    assert (len(observation.objects), observation.off_field) == (stands, not stands)
    assert len(see(box, None, classes=class_id).objects) == 1


@pytest.mark.parametrize(
    ("pose", "words"),
    [
        *(
            (Pose.from_angles((0, 0, 0.5), pitch=pitch), "not an optical")
            for pitch in (0, 0.7, 1.2)
        ),
        (Pose.from_angles((0, 0, 0.5), roll=3) @ OPTICAL_IN_BODY, "not upright"),
        (OPTICAL_IN_BODY, "0.00 m above"),
    ],
)
def test_a_pose_that_cannot_be_a_standing_robots_camera_is_refused(pose, words):
    with pytest.raises(TransformError, match=words):
        GroundProjection(CAMERA, pose)


def test_any_box_under_any_pose_gives_finite_numbers_or_none():
    random, placed = np.random.default_rng(0), 0
    for _ in range(150):
        angles = random.uniform((-0.3, -0.6, -3), (0.3, 1.5, 3))
        height = random.uniform(MIN_CAMERA_HEIGHT, 2)
        pose = Pose.from_angles((0, 0, height), *angles) @ OPTICAL_IN_BODY
        corners = np.sort(np.clip(random.uniform(-0.3, 1.3, (12, 2, 2)), 0, 1) * SIZE, axis=1)
        for given in (pose, None):
            observation = see(
                corners,
                given,
                classes=[0, 0, 1, 2, CONE],
                fallen=[-1, 0, 1],
                feet_cut_off=[1, 0, -1, -1],
            )
            json.dumps(json_fields(observation), allow_nan=False)
            for each in observation.objects:
                if each.position:
                    assert np.linalg.eigvalsh(np.reshape(each.position.covariance, (2, 2)))[0] > 0
                    placed += 1
    assert placed > 300


@pytest.fixture
def scene():
    boxes = [
        box_of(2, 0.5, 0.26, 0.55),
        box_of(2, -0.3, 0.1, 0.1),
        box_of(3, -1, 0.5, 0.2),
        box_of(4, 1.5, 0.1, 0.9),
        box_of(4, 0, 0.26, 0.55),
        box_of(2.5, 1, 0.2, 0.3),
    ]
    jerseys = [JERSEYS.index("gray"), -1, JERSEYS.index("red"), -1, JERSEYS.index("black")]
    classes, fallen = [ROBOT, BALL, ROBOT, GOAL_POST, ROBOT, CONE], [0, -1, 1, -1, -1]
    return see(boxes, classes=classes, jersey=jerseys, fallen=fallen)


def test_a_node_and_a_result_bag_hold_the_same_message(scene):
    sent = RobotBoxArray(**box_array_fields(scene, "feet", make_ros_message))
    sent = deserialize_message(serialize_message(sent), RobotBoxArray)
    fields = box_array_fields(scene, "feet", make_message)
    stored = make_message("RobotBoxArray", header=make_header(0, ""), **fields)
    stored = own_types().serialize_cdr(stored, stored.__msgtype__)
    assert deserialize_message(bytes(stored), RobotBoxArray) == sent
    assert [(each.jersey, each.team, each.posture) for each in sent.robots] == [
        (RobotBox.JERSEY_GRAY, RobotBox.TEAM_OWN, RobotBox.POSTURE_UPRIGHT),
        (RobotBox.JERSEY_RED, RobotBox.TEAM_OPPONENT, RobotBox.POSTURE_FALLEN),
        (RobotBox.JERSEY_BLACK, RobotBox.TEAM_UNKNOWN, RobotBox.POSTURE_UNKNOWN),
    ]
    assert {each.feet for each in sent.robots} == {RobotBox.FEET_IN_IMAGE}
    assert [getattr(RobotBox, f"JERSEY_{name.upper()}") for name in JERSEYS] == list(range(1, 11))
    (ball,), (post,) = sent.balls, sent.goal_posts
    assert (ball.position.x, ball.position.y) == pytest.approx((2, -0.3), abs=0.06)
    assert (post.position.x, post.position.y) == pytest.approx((4.05, 1.52), abs=0.02)
    assert (sent.ground_frame, sent.view.max_range) == ("feet", math.inf)
    assert sent.view.min_range == pytest.approx(0.5 * 590 / 240)


def test_a_taught_class_reaches_the_message_and_the_json_by_its_name(scene):
    message = RobotBoxArray(**box_array_fields(scene, "feet", make_ros_message))
    (cone,) = message.other_objects
    assert (message.other_labels, cone.label, message.balls[0].label) == (["cone"], "cone", "ball")
    assert (cone.position.x, cone.position.y) == pytest.approx((2.6, 1.04), abs=0.02)
    line = json_fields(scene)
    assert [each["label"] for each in line["other_objects"]] == ["cone"]
    assert [each.label for each in read_observation(message).other_objects] == ["cone"]


def test_a_taught_class_above_the_horizon_is_kept_without_a_position():
    (cone,) = see(box_of(3, 0, 0.2, 0.2, lift=1), classes=CONE).other_objects
    assert cone.position is None


def test_json_and_drawings_say_the_same(scene):
    line = json_fields(scene)
    assert [(each["jersey"], each["fallen"]) for each in line["robots"]] == [
        ("gray", False),
        ("red", True),
        ("black", None),
    ]
    assert line["robots"][0]["position"] == pytest.approx([2.09, 0.52], abs=0.02)
    assert (len(line["balls"]), len(line["goal_posts"])) == (1, 1)
    assert caption(scene.robots[1]).startswith("#2 0.75 red fallen 3.")
    picture = annotate(Frame(np.zeros((480, 640, 3), np.uint8)), scene)
    for each in scene.objects:
        assert picture[round(each.box[3]), round(each.box[2])].any()


def test_the_soccer_messages_carry_team_state_balls_and_posts(scene):
    soccer = pytest.importorskip("soccer_vision_2d_msgs.msg")
    robots = standard_outputs.to_soccer_robots(soccer, Header(), scene).robots
    names = robots[0].attributes
    assert [(each.attributes.team, each.attributes.state) for each in robots] == [
        (names.TEAM_OWN, names.STATE_STANDING),
        (names.TEAM_OPPONENT, names.STATE_FALLEN),
        (names.TEAM_UNKNOWN, names.STATE_UNKNOWN),
    ]
    (ball,) = standard_outputs.to_soccer_balls(soccer, Header(), scene).balls
    assert (ball.center.x, ball.confidence.confidence) == (408.5, 0.75)
    (post,) = standard_outputs.to_soccer_goal_posts(soccer, Header(), scene).posts
    assert post.bb.size_y == pytest.approx(0.9 / 4 * 590)


@pytest.mark.parametrize(("own", "words"), [("pink", "pink is not one of"), ("red", "both")])
def test_a_wrong_colour_is_named(own, words):
    with pytest.raises(ValueError, match=words):
        Teams.parse(own, "red")


def test_bearing_is_positive_to_the_left_and_needs_a_fitting_calibration():
    def bearing(x, size=SIZE, **fields):
        info = {"width": 640, "height": 480, "k": [500.0, 0, 319.5, 0, 500, 239.5, 0, 0, 1]}
        camera = calibrate(CameraInfo(**info | fields), size, "raw")
        return see((x - 20, 90, x + 20, 190), None, camera, size).robots[0].bearing

    assert bearing(70) == pytest.approx(math.atan(0.5))
    binned = bearing(285, (320, 240), binning_x=2, binning_y=2)
    assert binned == pytest.approx(-math.atan(0.5), abs=2e-3)
    assert bearing(70, k=[0.0] * 9) is None
    assert bearing(70, (320, 240)) is None
