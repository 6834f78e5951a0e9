"""Take one camera's frames from pixels to an `Observation`. The node and the command both use this.

1. **Detect.** The networks of `detection/` find boxes, and that of `markings/` the field's lines.
2. **Describe.** Each box gets its class. A robot also gets its jersey, team and posture, and a
   flag that says whether its feet are cut off.
3. **Locate.** A calibration gives bearings, and ranges from size. With the camera's pose as well,
   each object gets a ground position, and one that cannot be standing on the field is dropped.
   `pose_check/` first compares that pose with the picture. Without a pose, the field's boundary
   decides what is dropped.
4. **Track.** Each robot's box gets an id that it keeps from frame to frame.

`Interpreter` does steps 2 to 4, so it also serves boxes from another detector. Joining several
cameras into one list of robots is a later stage: see `field_observer.py`.
"""

import math
from collections.abc import Sequence

from nao_detector_ros.detection.classes import CLASS_NAMES, JERSEYS, UNKNOWN
from nao_detector_ros.detection.detector import Detector, Found
from nao_detector_ros.field.angular_box import AngularBox
from nao_detector_ros.field.feet import are_feet_cut_off, foot_of_post
from nao_detector_ros.field.ground import GroundProjection, GroundView
from nao_detector_ros.field.ranging import range_without_pose
from nao_detector_ros.field.sizes import UNKNOWN_OBJECT, ObjectSizes, SizePrior, SizePriors
from nao_detector_ros.field.teams import Teams
from nao_detector_ros.markings.found import Markings
from nao_detector_ros.markings.on_ground import place_on_ground
from nao_detector_ros.observation import (
    BALL_LABEL,
    GOAL_POST_LABEL,
    ROBOT_LABEL,
    DetectedObject,
    Observation,
)
from nao_detector_ros.pose_check.monitor import PoseMonitor
from onboard_common.arrays import Box
from onboard_common.detection.boxes import centre_of
from onboard_common.detection.detections import Detections
from onboard_common.detection.tracker import BoxTracker
from onboard_common.errors import BadFrameError
from onboard_common.geometry.camera import Camera, Size, fitting
from onboard_common.images.frames import Frame
from onboard_common.problems import Problem

# An object may end above the field's boundary by these shares of the frame's height and its own.
BOUNDARY_MARGIN = 0.02
BOUNDARY_BOX_MARGIN = 0.3
MAX_FRAMES_OFF_FIELD = 10  # frames in a row that lose every robot before OFF_FIELD is reported
OFF_FIELD = Problem(
    "every robot that is detected is dropped, since it could not stand there on the ground",
    "if they are on the field, check robot_height (--robot-height), the focal length, and the "
    "camera's height and tilt in /tf",
)


class Observer:
    """Detects and interprets the frames of one camera. Give it the frames in order."""

    def __init__(
        self, detector: Detector, teams: Teams | None = None, sizes: ObjectSizes | None = None
    ) -> None:
        self.detector = detector
        self.interpreter = Interpreter(detector.manifest.labels, teams, sizes)

    def observe(
        self,
        frame: Frame,
        stamp: int | None,
        camera: Camera | Problem | None,
        threshold: float | None,
        ground: GroundProjection | None = None,
    ) -> Observation:
        """Run all four steps. `detect` and `Interpreter.interpret` explain the arguments."""
        detections, markings = self.detect(frame, threshold)
        return self.interpreter.interpret(detections, frame.size, stamp, camera, ground, markings)

    def detect(self, frame: Frame, threshold: float | None) -> Found:
        """Return the markings, and the boxes that reach `threshold`, or else the model's own.

        Raises BadFrameError if this model could not find a robot in such a frame.
        """
        uses_scanlines = self.detector.manifest.proposer.file is None
        if uses_scanlines and frame.is_grey():
            raise BadFrameError(
                "the image is grey, and scanlines need the field's colour: use the default model",
                "grey",
            )
        return self.detector.find(frame, threshold)


class Interpreter:
    """Describes, locates and tracks one camera's boxes. `labels` names the class of each id."""

    def __init__(
        self, labels: Sequence[str], teams: Teams | None = None, sizes: ObjectSizes | None = None
    ) -> None:
        self.teams = teams or Teams()
        self.pose_monitor = PoseMonitor()
        self._labels = tuple(labels)
        self._other_labels = tuple(label for label in labels if label not in CLASS_NAMES)
        self._priors = SizePriors(sizes or ObjectSizes())
        self._box_tracker = BoxTracker()
        self._frames_off_field = 0
        self.off_field_problem: Problem | None = None

    @property
    def problems(self) -> list[Problem]:
        """The faults of the rig that the latest frames showed."""
        return [*filter(None, [self.off_field_problem]), *self.pose_monitor.problems]

    def interpret(
        self,
        detections: Detections,
        size: Size,
        stamp: int | None,
        camera: Camera | Problem | None,
        ground: GroundProjection | None = None,
        markings: Markings | None = None,
    ) -> Observation:
        """Turn one frame's boxes, sorted by score, into an observation.

        `size` is the frame's (width, height). `stamp` is in nanoseconds; a still picture has None,
        and gets no track ids. `camera` is the calibration, or the reason why there is none.
        `ground` holds the camera's pose, if that is known.
        """
        detected = self._describe(detections, size)
        camera = fitting(camera, size)
        ground = ground if camera else None
        kept_rows: Sequence[int] = range(len(detected))
        if camera:
            kept_rows = self._locate(detected, camera, ground, stamp, markings)
        if markings and ground:
            place_on_ground(markings, ground)
        elif markings:
            kept_rows = [
                row for row in kept_rows if not _is_spectator(detected[row], markings, size)
            ]
        robot_rows = [row for row in kept_rows if detected[row].is_robot]
        if stamp is not None:
            self._track(detections, detected, robot_rows, size, stamp)
        has_robot = ground is not None and any(each.is_robot for each in detected)
        self._watch_for_wrong_rig(has_robot, bool(robot_rows))
        kept = [detected[row] for row in kept_rows]
        view = ground.view if ground else None
        return self._group_by_class(kept, markings, view, off_field=len(detected) - len(kept))

    def _describe(self, detections: Detections, size: Size) -> list[DetectedObject]:
        """Return an object for each detection, with all that can be said without a calibration."""
        jerseys = _column(detections, "jersey")
        fallen = _column(detections, "fallen")
        feet_cut_off = _column(detections, "feet_cut_off")
        boxes, scores = detections.xyxy.tolist(), detections.score.tolist()
        detected = []
        for row, class_id in enumerate(detections.class_id.tolist()):
            each = DetectedObject(self._labels[class_id], tuple(boxes[row]), scores[row])
            if each.is_robot:
                each.jersey = None if jerseys[row] == UNKNOWN else JERSEYS[jerseys[row]]
                each.team = self.teams.team_of(each.jersey)
                each.fallen = _flag(fallen[row])
                each.feet_cut_off = are_feet_cut_off(each.box, size, _flag(feet_cut_off[row]))
            detected.append(each)
        return detected

    def _locate(
        self,
        detected: list[DetectedObject],
        camera: Camera,
        ground: GroundProjection | None,
        stamp: int | None,
        markings: Markings | None,
    ) -> list[int]:
        """Fill in bearings, ranges and positions. Return the indices of the objects to keep."""
        angular_boxes = AngularBox.from_pixels([_extent(each, camera) for each in detected], camera)
        centres = camera.rays([centre_of(each.box) for each in detected])
        sized = [
            (box, self._size_prior(each, box))
            for each, box in zip(detected, angular_boxes, strict=True)
        ]
        if ground and stamp is not None:
            ground = self.pose_monitor.check(
                stamp, ground, markings.lines if markings else [], sized
            )
        kept_rows = []
        for row, (each, (box, prior)) in enumerate(zip(detected, sized, strict=True)):
            each.bearing = -math.atan(centres[row][0])
            # A taught class is never dropped, since it need not be something that stands.
            if ground and prior is not UNKNOWN_OBJECT and not ground.can_stand(box, prior):
                continue
            kept_rows.append(row)
            if ground is None:
                each.range = range_without_pose(box, prior)
            elif located := ground.locate(box, prior):
                each.position, each.range = located
        return kept_rows

    def _size_prior(self, detected: DetectedObject, box: AngularBox) -> SizePrior:
        if detected.is_robot:
            return self._priors.robot(box, detected.fallen)
        if detected.label == BALL_LABEL:
            return self._priors.ball
        return self._priors.goal_post if detected.label == GOAL_POST_LABEL else UNKNOWN_OBJECT

    def _track(
        self,
        detections: Detections,
        detected: list[DetectedObject],
        robot_rows: list[int],
        size: Size,
        stamp: int,
    ) -> None:
        """Fill in the track ids of the robots at `robot_rows`."""
        robots = detections if len(robot_rows) == len(detections) else detections[robot_rows]
        track_ids = self._box_tracker.update(robots, size, stamp)
        for row, track_id in zip(robot_rows, track_ids, strict=True):
            detected[row].track_id = track_id

    def _watch_for_wrong_rig(self, detected_a_robot: bool, kept_a_robot: bool) -> None:
        """Note a problem if robots are detected, but every one is dropped in frame after frame.

        A wrong camera height, tilt or focal length would otherwise look like an empty field.
        """
        if detected_a_robot:
            self._frames_off_field = 0 if kept_a_robot else self._frames_off_field + 1
        is_lasting = detected_a_robot and self._frames_off_field >= MAX_FRAMES_OFF_FIELD
        self.off_field_problem = OFF_FIELD if is_lasting else None

    def _group_by_class(
        self,
        kept: list[DetectedObject],
        markings: Markings | None,
        view: GroundView | None,
        off_field: int,
    ) -> Observation:
        def of_class(label: str) -> list[DetectedObject] | None:
            return [each for each in kept if each.label == label] if label in self._labels else None

        return Observation(
            robots=[each for each in kept if each.is_robot],
            balls=of_class(BALL_LABEL),
            goal_posts=of_class(GOAL_POST_LABEL),
            other_labels=self._other_labels,
            other_objects=[each for each in kept if each.label in self._other_labels],
            markings=markings,
            view=view,
            off_field=off_field,
        )


def _is_spectator(detected: DetectedObject, markings: Markings, size: Size) -> bool:
    """Return whether a robot or a ball is well above the field's boundary.

    A column in which no field is seen decides nothing, since a near robot may hide it all.
    """
    left, top, right, bottom = detected.box
    edge = markings.boundary_at((left + right) / 2)
    if edge is None or edge >= size[1] or detected.label not in (ROBOT_LABEL, BALL_LABEL):
        return False
    return bottom + BOUNDARY_MARGIN * size[1] + BOUNDARY_BOX_MARGIN * (bottom - top) < edge


def _extent(detected: DetectedObject, camera: Camera) -> Box:
    """Return an object's box, with its bottom where the object meets the ground.

    If its feet are cut off, that is the image's lower border.
    """
    left, top, right, bottom = detected.box
    if detected.label == GOAL_POST_LABEL:
        bottom = foot_of_post(detected.box, camera.size)
    return left, top, right, camera.height if detected.feet_cut_off else bottom


def _column(detections: Detections, name: str) -> list[int]:
    """Return an attribute of every detection. A detector that lacks it gives UNKNOWN for each."""
    column = detections.data.get(name)
    return [UNKNOWN] * len(detections) if column is None else list(column.tolist())


def _flag(value: int) -> bool | None:
    return None if value == UNKNOWN else bool(value)
