"""The demo's third scene: the example follower steers a simulated vehicle after a diver.

The loop is closed: each velocity that the follower publishes moves the camera of the next frame.
The simulation waits for each answer, so the result does not depend on the machine's speed.
"""

from collections import deque
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist
from onboard_vision.msg import DiverArray, DiverCommand, DiverOrder
from sensor_msgs.msg import CameraInfo, Image

from dare_ros.simulation.dive import BASELINE, FOCAL
from dare_ros.simulation.scenes import HEIGHT, WIDTH
from dare_ros.simulation.swim import Swim
from onboard_common.bags.writer import make_camera_info, make_image
from scripts.demo.playback import DemoSettings, describe_velocity, record_debug_images
from scripts.harness import Harness, publish_bag_message

SEED = 1
SECONDS = 20
PRINT_SECONDS = 2  # between two printed lines
DOWNSCALE = 2  # the views have half the simulator's width and height, which renders faster
CALL_SECONDS = 1.0  # for which the diver has had a new id when they call the follower


def follow_diver(ros: Harness, settings: DemoSettings) -> None:
    """Let the follower steer after a rendered swimmer, while a second diver crosses the view.

    A `dare_node` must have been started.
    """
    print("\nBoth nodes and the example follower steer after a rendered swimmer.")
    print("If a crossing costs them their id, it holds still until they call it again:", flush=True)
    tracks = ros.listen(DiverArray, "diver/tracks")
    velocities = ros.listen(Twist, "cmd_vel")
    ros.start("caddian_node")  # the follower moves only while a stop could reach it
    ros.start_example("follower", "-p", "timeout:=10", "-p", "start_following:=true")
    swim = Swim(SEED, True)
    camera, caller = StereoCamera(ros), FollowerCaller(ros, settings.rate)
    ros.wait(lambda: velocities and camera.has_subscribers)
    ros.spin(1)  # the nodes discover us a little after we discover them

    caption = ""
    with record_debug_images(ros, settings, "swim.mp4", lambda: caption):
        for index in range(SECONDS * settings.rate):
            tracks.clear()
            camera.publish(swim, stamp=(index + 1) * 10**9 // settings.rate)
            ros.wait(lambda: tracks)
            caller.update(_leading_diver_id(tracks[-1], swim))

            velocities.clear()
            ros.wait(lambda: velocities)
            velocity, distance = velocities[-1], np.linalg.norm(swim.centres()[0])
            swim.step(velocity.linear.x, velocity.linear.z, velocity.angular.z, 1 / settings.rate)

            caption = f"{distance:.1f} m away; {describe_velocity(velocity)}"
            if index % (PRINT_SECONDS * settings.rate) == 0:
                print(f"  {index / settings.rate:4.0f} s  {caption}", flush=True)


class StereoCamera:
    """Publishes the simulated vehicle's two views, each with its CameraInfo."""

    def __init__(self, ros: Harness) -> None:
        self._random = np.random.default_rng(0)
        self._publishers = {
            (side, kind): ros.node.create_publisher(kind, f"{side}/{topic}", 5)
            for side in ("left", "right")
            for kind, topic in ((CameraInfo, "camera_info"), (Image, "image_rect_color"))
        }

    @property
    def has_subscribers(self) -> bool:
        return all(publisher.get_subscription_count() for publisher in self._publishers.values())

    def publish(self, swim: Swim, stamp: int) -> None:
        """Render what the vehicle sees now, and publish it with `stamp`, in nanoseconds."""
        scene, width, height = swim.scene(), WIDTH // DOWNSCALE, HEIGHT // DOWNSCALE
        messages: dict[tuple[str, Any], Any] = {}
        for side, baseline in (("left", 0), ("right", BASELINE)):
            picture = scene.photograph(self._random, side == "right", width=width)
            info = make_camera_info(width, height, FOCAL / DOWNSCALE, baseline, stamp)
            messages[side, CameraInfo] = info
            messages[side, Image] = make_image(picture, "bgr8", stamp)
        for key, message in messages.items():
            publish_bag_message(self._publishers[key], message)


class FollowerCaller:
    """Stands in for a diver who signs `here` whenever the tracker has given them a new id."""

    def __init__(self, ros: Harness, rate: int) -> None:
        self._publisher = ros.node.create_publisher(DiverCommand, "diver/command", 5)
        self._recent_ids = deque[int](maxlen=round(CALL_SECONDS * rate))
        self._called_id = 0

    def update(self, diver_id: int) -> None:
        """Take the diver's track id in the newest frame, which is 0 if it is unknown."""
        self._recent_ids.append(diver_id)
        is_steady = len(set(self._recent_ids)) == 1
        if is_steady and diver_id not in (0, self._called_id):
            self._called_id = diver_id
            here = DiverOrder(action=DiverOrder.HERE, name="here")
            self._publisher.publish(DiverCommand(orders=[here], diver_id=diver_id))


def _leading_diver_id(tracks: DiverArray, swim: Swim) -> int:
    """Return the track id of the diver who is to be followed, or 0 if they are not listed."""
    for diver in tracks.divers:
        distances = np.linalg.norm(swim.centres() - (diver.x, diver.y, diver.z), axis=1)
        if diver.range_known and distances.argmin() == 0:
            return int(diver.track_id)
    return 0
