"""The example follower steers a simulated vehicle by what the model sees."""

from collections import Counter

import numpy as np
from onboard_vision.msg import DiverArray, DiverCommand, DiverOrder, DiverStatus

from dare_ros.observer import DiverObservation, DiverObserver
from dare_ros.results import track_fields
from dare_ros.signs.classifier import Classifier
from dare_ros.simulation.dive import FOCAL, stereo_cameras
from dare_ros.simulation.scenes import CENTRE, HEIGHT, WIDTH, UnderwaterScene
from dare_ros.simulation.swim import Swim
from examples.follower import Follower, FollowerSettings
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.images.frames import Frame
from onboard_common.nodes.own_messages import make_ros_message

RATE = 10  # frames a second
SCALE = 0.5  # of the renderer's 640x480, for speed
# One box may hold both divers as they cross, so a change of diver must last this many frames.
CHANGE_FRAMES = RATE // 2
CALL_FRAMES = 5 * RATE  # a diver who has not been followed for this long signs `here`


def _overlaps(seen: DiverObservation, scene: UnderwaterScene) -> dict[int, Array]:
    """Return each track's IoU with each true diver, by track id."""
    parts = [scene.boxes(diver.parts) for diver in scene.divers]
    truth = np.array([[*each[:, :2].min(0), *each[:, 2:].max(0)] for each in parts])
    truth = truth.clip(0, [WIDTH, HEIGHT] * 2)
    return {
        each.track_id or 0: box_iou(np.array([each.box]) / SCALE, truth)[0]
        for each in seen.divers or ()
    }


def follow(model: Classifier, swim: Swim, seconds: float, mono: bool) -> tuple[Counter[str], float]:
    """Count frames, changes of diver and new calls. Also return the shortest range to a diver."""
    width, cameras = round(WIDTH * SCALE), stereo_cameras(SCALE)
    observer, follower = DiverObserver(model), Follower(FollowerSettings(start_following=True))
    follower.hear_status(DiverStatus(state=DiverStatus.STATE_READY))
    unfollowed = 0
    random, counts, nearest, astray = np.random.default_rng(0), Counter[str](), np.inf, 0
    for index in range(round(seconds * RATE)):
        scene, centres = swim.scene(), swim.centres()
        first, *second = (
            Frame(scene.photograph(random, is_right, width=width, oversampling=1))
            for is_right in (False, True)[: 2 - mono]
        )
        stamp = (index + 1) * 10**9 // RATE
        seen = observer.observe(first, second[0] if second else None, cameras, stamp)
        tracks = DiverArray(**track_fields(seen, make_ros_message))
        tracks.header.stamp.sec, tracks.header.stamp.nanosec = divmod(stamp, 10**9)
        follower.see(tracks, swim.time)
        overlaps = _overlaps(seen, scene)
        followed = follower.leader.diver if follower.leader else None
        unfollowed = 0 if followed else unfollowed + 1
        if followed:
            own, *other = overlaps[followed.track_id]
            astray = astray + 1 if other and other[0] > own + 0.3 else 0
        caller = next((track_id for track_id, each in overlaps.items() if each[0] > 0.5), None)
        if caller and unfollowed >= CALL_FRAMES:
            follower.obey(
                DiverCommand(orders=[DiverOrder(action=DiverOrder.HERE)], diver_id=caller)
            )
            counts["calls"] += 1
        is_in_view = (np.abs(centres[0, :2]) * FOCAL < CENTRE * centres[0, 2]).all()
        counts.update(
            frames=1,
            in_view=bool(is_in_view),
            tracked=bool(followed),
            changes=bool(followed) and astray == CHANGE_FRAMES,
        )
        nearest = min(nearest, np.linalg.norm(centres, axis=1).min())
        swim.step(*follower.motion(swim.time), 1 / RATE)
    return counts, float(nearest)
