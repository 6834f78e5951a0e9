"""The `nao-detector detect` command, which runs the nodes' code on recorded input."""

import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from nao_detector_ros.cli.cameras import (
    FIELD_MESSAGES,
    CameraSource,
    choose_cameras,
    read_cameras,
    recorded_results,
)
from nao_detector_ros.cli.draft_labeller import draft_labeller
from nao_detector_ros.cli.match_outputs import MatchOutputs
from nao_detector_ros.cli.match_pipeline import CameraStages, MatchPipeline
from nao_detector_ros.cli.options import (
    FIELD_PANEL,
    GAME_PANEL,
    CameraFrame,
    CameraTopic,
    GroundFrame,
    Model,
    OdomFrame,
    OpticalFrame,
    RobotHeight,
    TallestRobotHeight,
    Topic,
    checked_sizes,
)
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.field.ground import GROUND_FRAME, TILT_STDDEV
from nao_detector_ros.field.recorded_ground import RecordedGround
from nao_detector_ros.field.sizes import NAO_HEIGHT, NAO_LEAGUE_BALL_DIAMETER
from nao_detector_ros.field.teams import Teams
from nao_detector_ros.field.tracker_settings import MAX_MEMORY, MIN_MEMORY, TrackerSettings
from nao_detector_ros.field_map import FieldMap
from nao_detector_ros.field_observer import ODOM_FRAME
from nao_detector_ros.field_results import read_field
from nao_detector_ros.labelling.draft import DEFAULT_FRAME_COUNT, LabelDraft
from nao_detector_ros.observer import Observer
from nao_detector_ros.pose_check.offsets import read_offsets
from nao_detector_ros.results import read_observation
from onboard_common.bags.result_reader import read_results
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
from onboard_common.images.recording import Recorder
from onboard_common.messages import stamp_of

DEFAULT_FPS = 30

FieldView = Annotated[
    Path | None,
    typer.Option(
        help="Draw the tracked robots and the ball from above, as a video or a folder of pictures.",
        rich_help_panel=OUTPUT_PANEL,
    ),
]
Memory = Annotated[
    float,
    typer.Option(
        min=MIN_MEMORY,
        max=MAX_MEMORY,
        metavar="SECONDS",
        help="How long a robot that is out of view stays in the list.",
        rich_help_panel=FIELD_PANEL,
    ),
]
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
FindMarkings = Annotated[
    bool, typer.Option(help="Find the field's lines, boundary and marks, if the model can.")
]
Offsets = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Correct the cameras' poses by this file, which `calibrate` writes.",
        rich_help_panel=CAMERA_PANEL,
    ),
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
    markings: FindMarkings = True,
    each_frame: EachFrame = False,
    jsonl: Jsonl = False,
    output: Annotations = None,
    field_view: FieldView = None,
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
    offsets: Offsets = None,
    top_topic: CameraTopic = None,
    bottom_topic: CameraTopic = None,
    top_frame: OpticalFrame = "",
    bottom_frame: OpticalFrame = "",
    odom_frame: OdomFrame = ODOM_FRAME,
    memory: Memory = TrackerSettings.memory,
) -> None:
    """Find robots, balls, goal posts and the field's markings in a bag, a video or pictures.

    For a bag or a video, it prints a summary of what was seen. For pictures, it prints a line each.
    If a bag has both of a NAO's cameras, it joins them in one list of robots, with the ball.
    """
    if math.isnan(memory):
        raise InputError("--memory must be a number")
    teams = _checked_teams(own_jerseys, opponent_jerseys)
    sizes = checked_sizes(
        robot_height=robot_height,
        tallest_robot_height=tallest_robot_height,
        ball_diameter=ball_diameter,
    )
    paths = output, results, report, labels_out, field_view
    run = Run(source, "frames", fps or DEFAULT_FPS, *paths, each_frame=each_frame or jsonl)
    detector = Detector(model, markings=markings)
    corrections = read_offsets(offsets) if offsets else None

    def outputs_for(cameras: list[str]) -> MatchOutputs:
        outputs = MatchOutputs(run, cameras, jsonl, ground_frame, FieldMap(sizes.robot_height))
        if field_view:
            outputs.add_field_view(Recorder(field_view, fps or DEFAULT_FPS))
        return outputs

    if recorded_topics := recorded_results(source, topic):
        require_images(source, jsonl=jsonl, each_frame=each_frame, threshold=threshold)
        require_images(source, output=output, results=results, labels_out=labels_out)
        require_images(source, top_topic=top_topic, bottom_topic=bottom_topic, offsets=offsets)
        outputs = outputs_for([name for name in recorded_topics if name not in FIELD_MESSAGES])
        with run:
            _replay_results(source, recorded_topics, run, outputs)
        outputs.print_summary()
        return

    rig = choose_cameras(
        source,
        only=CameraSource(topic, camera_frame),
        top=CameraSource(top_topic, top_frame),
        bottom=CameraSource(bottom_topic, bottom_frame),
    )
    shots = read_cameras(source, rig, run.drops, encoding, CameraHints(image_kind, fov), fps)
    cameras = {
        name: CameraStages(
            Observer(detector, teams, sizes),
            RecordedGround(
                source, image_topic, ground_frame, optical_frame, tilt_stddev, offsets=corrections
            ),
        )
        for name, (image_topic, optical_frame) in rig.items()
    }
    tracker_settings = replace(TrackerSettings.for_robots(sizes.robot_height), memory=memory)
    pipeline = MatchPipeline(source, cameras, threshold, tracker_settings, ground_frame, odom_frame)

    outputs = outputs_for(list(cameras))
    if labels_out:
        recording = f"{source.resolve().stem} {topic or ''}"
        labeller = draft_labeller(detector, threshold)
        outputs.add_draft(LabelDraft(labels_out, recording, labels_count, detector, labeller))
    with run, closing(pipeline):
        for camera, shot in shots:
            if result := pipeline.observe(camera, shot, run):
                outputs.add(shot, result)
        outputs.finish()
        pipeline.explain_poses()
    outputs.print_summary()


def _checked_teams(own_jerseys: str, opponent_jerseys: str) -> Teams:
    try:
        return Teams.parse(own_jerseys, opponent_jerseys)
    except ValueError as error:
        raise InputError(f"jerseys: {error}") from None


def _replay_results(source: Path, topics: dict[str, str], run: Run, outputs: MatchOutputs) -> None:
    """Pass the messages of a bag of results to the outputs, as they were recorded."""
    latest = dict.fromkeys(FIELD_MESSAGES)
    for seconds, name, message in read_results(source, topics, run.drops):
        if name not in FIELD_MESSAGES:
            run.count_frame(seconds)
            outputs.add_recorded(name, read_observation(message))
            continue
        latest[name] = message
        tracks, ball = latest.values()
        # The two messages of one list may be recorded in either order.
        if tracks and (ball is None or stamp_of(ball) == stamp_of(tracks)):
            outputs.add_field(read_field(tracks, ball))
    outputs.finish()
