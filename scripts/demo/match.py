"""The demo's first scene: a walking NAO tracks the robots and the ball, and avoids the robots."""

import math
from typing import Any

from geometry_msgs.msg import Twist
from onboard_vision.msg import BallTrack, RobotBoxArray, RobotTrackArray
from sensor_msgs.msg import Image

from nao_detector_ros.simulation.match import CAMERAS, DEMO_KICKS, Match
from nao_detector_ros.simulation.recording import record
from onboard_common.bags.writer import BagWriter
from onboard_common.images.recording import Recorder
from onboard_common.messages import stamp_of
from scripts.demo.field_view import camera_beside_field
from scripts.demo.playback import DemoSettings, describe_velocity, play_bag, print_topic
from scripts.harness import Harness

SECONDS = 5
PRINT_PERIOD = 10**9 // 2  # nanoseconds between two printed lists of robots


def find_robots(ros: Harness, settings: DemoSettings) -> None:
    """Play a rendered match through both detectors, the field node and the example avoider."""
    print("\nTwo detectors, nao_field_node and the example avoider, on a rendered match:")
    for camera in CAMERAS:
        ros.start("nao_detector_node", f"/camera/{camera}", queue_depth=settings.queue_depth)
    ros.start("nao_field_node")
    avoider = ros.start_example("avoider")

    match, bag = Match(kicks=DEMO_KICKS), ros.scratch / "match.mcap"
    with BagWriter(bag) as writer:
        record(match, writer, SECONDS, settings.rate, ros.namespace)

    box_topics = [f"camera/{camera}/robot_boxes" for camera in CAMERAS]
    boxes = [ros.listen(RobotBoxArray, topic) for topic in box_topics]
    tracks = ros.listen(RobotTrackArray, "robots")
    balls = ros.listen(BallTrack, "ball")
    images = ros.listen(Image, "camera/top/debug_image", settings.queue_depth)
    with (
        print_topic(ros, RobotTrackArray, "robots", _describe_robots),
        print_topic(ros, BallTrack, "ball", _describe_ball),
        print_topic(ros, Twist, "cmd_vel", describe_velocity),
    ):
        play_bag(ros, settings, bag, "all", [*box_topics, "robots", "ball", "cmd_vel"])
    avoider.stop()  # or it would hold cmd_vel at zero in the later scenes

    video = settings.output / "match.mp4"
    with Recorder(video, settings.rate) as recorder:
        for picture in camera_beside_field(match, images, boxes, tracks, balls):
            recorder.add(picture, "")
    print(f"  The upper camera and the field from above are in {video}")


def _describe_ball(ball: Any) -> str:
    """Return the ball's position in metres and its speed, or nothing between two printed lists."""
    stamp = stamp_of(ball)
    if stamp % PRINT_PERIOD:
        return ""
    text = f"({ball.position.x:.1f}, {ball.position.y:.1f})" if ball.position.known else "unknown"
    if ball.velocity_known:
        text += f", {math.hypot(ball.velocity_x, ball.velocity_y):.1f} m/s"
    return f"{stamp / 1e9:.1f} s: {text}"


def _describe_robots(tracks: Any) -> str:
    """Return each robot's id and position in metres, or nothing between two printed lists."""
    stamp = stamp_of(tracks)
    if stamp % PRINT_PERIOD:
        return ""
    robots = ", ".join(
        f"#{robot.track_id} ({robot.position.x:.1f}, {robot.position.y:.1f})"
        for robot in tracks.robots
    )
    return f"{stamp / 1e9:.1f} s: {robots or 'no robots'}"
