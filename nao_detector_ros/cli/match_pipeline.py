"""Run what the detector nodes and the field node would run, on the frames of a recording."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from nao_detector_ros.cli.match_outputs import FrameResult
from nao_detector_ros.field.ground import GroundProjection
from nao_detector_ros.field.recorded_ground import NO_TRANSFORMS, RecordedGround
from nao_detector_ros.field.tracker_settings import TrackerSettings
from nao_detector_ros.field_observer import FieldObserver
from nao_detector_ros.observer import Observer
from nao_detector_ros.recorded_odometry import RecordedOdometry
from nao_detector_ros.results import box_array_fields
from onboard_common.bags.own_messages import make_message
from onboard_common.bags.writer import make_header
from onboard_common.cli.run import Run
from onboard_common.geometry.camera import problem_of
from onboard_common.geometry.pose import Pose
from onboard_common.problems import Problem
from onboard_common.progress import note, warn
from onboard_common.sources import Shot

CLOCKS_DIFFER = Problem(
    "the cameras' stamps are far apart, so one camera's frames count as seen when they arrive",
    "stamp both by one clock",
)


@dataclass(frozen=True)
class CameraStages:
    """What takes the place of one camera's detector node."""

    observer: Observer
    ground: RecordedGround


class MatchPipeline:
    """Observes each camera's frames, and joins them into one list. Call `close` when done."""

    def __init__(
        self,
        source: Path,
        cameras: Mapping[str, CameraStages],
        threshold: float | None,
        tracker_settings: TrackerSettings,
        ground_frame: str,
        odom_frame: str,
    ) -> None:
        self._source = source
        self._cameras = cameras
        self._threshold = threshold
        self._ground_frame = ground_frame
        self._odom_frame = odom_frame
        self._field_observer = FieldObserver(tracker_settings)
        self._pose_problems: dict[str, list[Problem]] = {}  # the latest of each camera
        self._odometry: RecordedOdometry | None = None  # opened for the first frame with a pose

    def observe(self, camera: str, shot: Shot, run: Run) -> FrameResult | None:
        """Return the result of the named camera's next frame, or None if it had to be dropped."""
        stages = self._cameras[camera]
        run.warn_once(problem_of(shot.camera))
        ground = stages.ground.projection_for(shot)
        odometry = self._odometry_for(shot) if ground else None
        result = run.observe(shot, self._observe, camera, shot, ground, odometry)
        run.warn_once(stages.observer.interpreter.off_field_problem)
        run.warn_once(stages.ground.offsets_problem)
        self._pose_problems[camera] = (
            stages.observer.interpreter.pose_monitor.problems or self._pose_problems.get(camera, [])
        )
        if result and result.field and not self._field_observer.tracker.clocks.is_in_sync(camera):
            run.warn_once(CLOCKS_DIFFER)
        return result

    def explain_poses(self) -> None:
        """Tell the user how many frames had no pose and why, and whether the poses seemed wrong."""
        for name, stages in self._cameras.items():
            for problem in self._pose_problems.get(name, ()):
                warn(f"{name} camera: {problem}" if name else str(problem))
            if failures := stages.ground.failures:
                frames = f"frames of the {name} camera" if name else "frames"
                warn(f"{failures} {frames} have no ground positions: {stages.ground.problem}")
        if any(stages.ground.lacks_transforms for stages in self._cameras.values()):
            note(str(NO_TRANSFORMS))

    def close(self) -> None:
        for stages in self._cameras.values():
            stages.ground.close()
        if self._odometry:
            self._odometry.close()

    def _observe(
        self, camera: str, shot: Shot, ground: GroundProjection | None, odometry: Pose | None
    ) -> FrameResult:
        observer = self._cameras[camera].observer
        observation = observer.observe(shot.frame, shot.stamp, shot.camera, self._threshold, ground)
        if observation.view is None:
            return FrameResult(camera, observation, None)
        # The field tracker gets the very message that the detector node would have sent it.
        fields = box_array_fields(observation, self._ground_frame, make_message)
        header = make_header(shot.stamp or 0, shot.frame_id)
        boxes = make_message("RobotBoxArray", header=header, **fields)
        field = self._field_observer.observe(camera, boxes, odometry)
        return FrameResult(camera, observation, field)

    def _odometry_for(self, shot: Shot) -> Pose | None:
        if self._odometry is None:
            frames = self._odom_frame, self._ground_frame
            self._odometry = RecordedOdometry(self._source, shot.topic, *frames)
        return self._odometry.pose_at(shot.stamp or 0, shot.recorded_at or 0)
