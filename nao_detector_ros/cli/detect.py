"""The `nao-detector detect` command, which runs the detector node's code on recorded input."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from nao_detector_ros.cli.match_outputs import MatchOutputs
from nao_detector_ros.cli.options import (
    GAME_PANEL,
    CameraFrame,
    GroundFrame,
    Model,
    RobotHeight,
    TallestRobotHeight,
    Topic,
    checked_sizes,
)
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.field.ground import GROUND_FRAME, TILT_STDDEV
from nao_detector_ros.field.recorded_ground import NO_TRANSFORMS, RecordedGround
from nao_detector_ros.field.sizes import NAO_HEIGHT, NAO_LEAGUE_BALL_DIAMETER
from nao_detector_ros.field.teams import Teams
from nao_detector_ros.labelling.draft import DEFAULT_FRAME_COUNT, LabelDraft
from nao_detector_ros.observer import Observer
from nao_detector_ros.results import read_observation
from onboard_common.bags.result_reader import read_results, result_topics
from onboard_common.cli.options import (
    CAMERA_PANEL,
    OUTPUT_PANEL,
    Annotations,
    EachFrame,
    Encoding,
    FieldOfView,
    FrameRate,
    Jsonl,
    KindOfImage,
    Results,
    ReviewPage,
    Source,
    Threshold,
)
from onboard_common.cli.run import Run, require_images
from onboard_common.errors import InputError
from onboard_common.geometry.calibration import CameraHints
from onboard_common.geometry.camera import problem_of
from onboard_common.progress import note, warn
from onboard_common.sources import Shot, read_shots

DEFAULT_FPS = 30

LabelsOut = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER",
        help="Save the frames that are most worth labelling in a new folder, with draft labels "
        "for CVAT, Label Studio and `train`.",
        rich_help_panel=OUTPUT_PANEL,
    ),
]
LabelsCount = Annotated[
    int,
    typer.Option(
        min=1,
        max=1000,
        help="The most frames that --labels-out picks.",
        rich_help_panel=OUTPUT_PANEL,
    ),
]
Jerseys = Annotated[
    str,
    typer.Option(
        help="That team's jersey colours, separated by commas.", rich_help_panel=GAME_PANEL
    ),
]
BallDiameter = Annotated[
    float, typer.Option(metavar="METRES", help="The ball's diameter.", rich_help_panel=GAME_PANEL)
]
TiltStddev = Annotated[
    float,
    typer.Option(
        min=0,
        max=0.2,
        help="The error of the camera's pitch and roll, in radians.",
        rich_help_panel=CAMERA_PANEL,
    ),
]


def detect(
    source: Source,
    model: Model = "default",
    threshold: Threshold = None,
    each_frame: EachFrame = False,
    jsonl: Jsonl = False,
    output: Annotations = None,
    results: Results = None,
    report: ReviewPage = None,
    labels_out: LabelsOut = None,
    labels_count: LabelsCount = DEFAULT_FRAME_COUNT,
    own_jerseys: Jerseys = "",
    opponent_jerseys: Jerseys = "",
    robot_height: RobotHeight = NAO_HEIGHT,
    tallest_robot_height: TallestRobotHeight = 0.0,
    ball_diameter: BallDiameter = NAO_LEAGUE_BALL_DIAMETER,
    topic: Topic = None,
    fps: FrameRate = None,
    fov: FieldOfView = None,
    image_kind: KindOfImage = "auto",
    encoding: Encoding = "",
    ground_frame: GroundFrame = GROUND_FRAME,
    camera_frame: CameraFrame = "",
    tilt_stddev: TiltStddev = TILT_STDDEV,
) -> None:
    """Find robots, balls and goal posts in a bag, a video or pictures.

    For a bag or a video, it prints a summary of what was seen. For pictures, it prints a line each.
    """
    teams = _checked_teams(own_jerseys, opponent_jerseys)
    sizes = checked_sizes(
        robot_height=robot_height,
        tallest_robot_height=tallest_robot_height,
        ball_diameter=ball_diameter,
    )
    paths = output, results, report, labels_out
    run = Run(source, "frames", fps or DEFAULT_FPS, *paths, each_frame=each_frame or jsonl)
    outputs = MatchOutputs(run, jsonl, ground_frame)
    detector = Detector(model)

    if recorded_topics := result_topics(source, ["RobotBoxArray"], topic, "--topic"):
        require_images(source, jsonl=jsonl, each_frame=each_frame, threshold=threshold)
        require_images(source, output=output, results=results, labels_out=labels_out)
        with run:
            for seconds, _, message in read_results(source, recorded_topics, run.drops):
                run.count_frame(seconds)
                outputs.add_recorded(read_observation(message))
            outputs.finish()
    else:
        observer = Observer(detector, teams, sizes)
        if labels_out:
            recording = f"{source.resolve().stem} {topic or ''}"
            labeller = partial(detector.detect, threshold=threshold)
            outputs.add_draft(LabelDraft(labels_out, recording, labels_count, detector, labeller))
        ground = RecordedGround(source, topic, ground_frame, camera_frame, tilt_stddev)
        shots = read_shots(source, run.drops, topic, encoding, CameraHints(image_kind, fov), fps)
        with run, closing(ground):
            for shot in shots:
                _detect_frame(shot, observer, ground, threshold, run, outputs)
            outputs.finish()
            _explain_missing_positions(ground)
    outputs.print_summary()


def _checked_teams(own_jerseys: str, opponent_jerseys: str) -> Teams:
    try:
        return Teams.parse(own_jerseys, opponent_jerseys)
    except ValueError as error:
        raise InputError(f"jerseys: {error}") from None


def _detect_frame(
    shot: Shot,
    observer: Observer,
    ground: RecordedGround,
    threshold: float | None,
    run: Run,
    outputs: MatchOutputs,
) -> None:
    """Observe one frame and pass the result on, unless the frame has to be dropped."""
    run.warn_once(problem_of(shot.camera))
    arguments = shot.frame, shot.stamp, shot.camera, threshold, ground.projection_for(shot)
    if observation := run.observe(shot, observer.observe, *arguments):
        run.warn_once(observer.interpreter.problem)
        outputs.add(shot, observation)


def _explain_missing_positions(ground: RecordedGround) -> None:
    if ground.failures:
        warn(f"{ground.failures} frames have no ground positions: {ground.problem}")
    elif ground.lacks_transforms:
        note(str(NO_TRANSFORMS))
