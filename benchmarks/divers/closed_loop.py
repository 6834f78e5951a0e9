"""The example follower steers a simulated vehicle by what the model sees."""

from collections import Counter

import numpy as np
from onboard_vision.msg import DiverArray

from dare_ros.observer import DiverObserver
from dare_ros.results import track_fields
from dare_ros.signs.classifier import Classifier
from dare_ros.simulation.dive import BASELINE, FOCAL
from dare_ros.simulation.scenes import CENTRE, HEIGHT, WIDTH
from dare_ros.simulation.swim import Swim
from examples.follower import Follower, FollowerSettings
from onboard_common.bags.writer import make_camera_info
from onboard_common.detection.boxes import box_iou
from onboard_common.geometry.camera import Camera
from onboard_common.images.frames import Frame
from onboard_common.nodes.own_messages import make_ros_message

RATE = 10
SCALE = 0.5  # of the renderer's 640x480, for speed
CHANGE_FRAMES = RATE // 2  # on the other diver in a row; one box may hold both as they cross


def follow(model: Classifier, swim: Swim, seconds: float, mono: bool) -> tuple[Counter[str], float]:
    """Counts of frames and of changes of diver, and the nearest that any diver came in metres."""
    width, height = round(WIDTH * SCALE), round(HEIGHT * SCALE)
    left, right = (
        Camera.rectified(make_camera_info(width, height, FOCAL * SCALE, baseline, 0))
        for baseline in (0, BASELINE)
    )
    observer, follower = DiverObserver(model), Follower(FollowerSettings())
    random, counts, nearest, astray = np.random.default_rng(0), Counter[str](), np.inf, 0
    for index in range(round(seconds * RATE)):
        scene, centres = swim.scene(), swim.centres()
        first, *second = (
            Frame(scene.photograph(random, is_right, width=width, oversampling=1))
            for is_right in (False, True)[: 2 - mono]
        )
        stamp = (index + 1) * 10**9 // RATE
        seen = observer.observe(first, second[0] if second else None, (left, right), stamp)
        follower.see(DiverArray(**track_fields(seen, make_ros_message)), swim.time)
        boxes = [each.box for each in seen.divers or () if each.track_id == follower.target]
        if boxes:
            parts = [scene.boxes(diver.parts) for diver in scene.divers]
            truth = np.array([[*each[:, :2].min(0), *each[:, 2:].max(0)] for each in parts])
            own, *other = box_iou(np.array(boxes) / SCALE, truth.clip(0, [WIDTH, HEIGHT] * 2))[0]
            astray = astray + 1 if other and other[0] > own + 0.3 else 0
        is_in_view = (np.abs(centres[0, :2]) * FOCAL < CENTRE * centres[0, 2]).all()
        counts.update(
            frames=1,
            in_view=bool(is_in_view),
            tracked=bool(boxes),
            changes=bool(boxes) and astray == CHANGE_FRAMES,
        )
        nearest = min(nearest, np.linalg.norm(centres, axis=1).min())
        swim.step(*follower.motion(swim.time), 1 / RATE)
    return counts, float(nearest)
