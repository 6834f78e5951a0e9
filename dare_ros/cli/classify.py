"""The `dare classify` command, which runs the whole diver pipeline on files or a webcam."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from dare_ros.caddian.language import choose_language, load_language
from dare_ros.caddian.session import SessionSettings
from dare_ros.cli.dive_outputs import DiveOutputs
from dare_ros.cli.dive_summary import message_lines
from dare_ros.cli.frame_lines import json_line, text_line
from dare_ros.cli.live_lines import LiveLines
from dare_ros.cli.options import (
    LanguageOfModel,
    LeftTopic,
    ModelOfLanguage,
    Mono,
    RightTopic,
    SideBySide,
    SourceOrWebcam,
    StereoTolerance,
    Threads,
)
from dare_ros.dive_log import DiveLog
from dare_ros.observer import DiverObserver
from dare_ros.review.recorded import MESSAGES
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import model_folder
from dare_ros.stereo.pairing import DEFAULT_TOLERANCE
from dare_ros.stereo.sources import BagOptions, Pair, read_pairs
from onboard_common.bags.result_reader import first_result, result_topics
from onboard_common.cli.command_line import until_interrupted
from onboard_common.cli.options import (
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
)
from onboard_common.cli.run import Run, require_images
from onboard_common.cli.timeline import timed_line
from onboard_common.errors import InputError, first_problem
from onboard_common.geometry.calibration import CameraHints
from onboard_common.images.live import is_live
from onboard_common.progress import note, warn
from onboard_common.sources import is_recording

DEFAULT_FPS = 10

SignThreshold = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="Accept a sign from this score.", show_default="the model's"),
]
DiverThreshold = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, help="List a diver or a hand from this score.", show_default="the model's"
    ),
]
CaddianSettings = Annotated[
    list[str] | None,
    typer.Option(
        "--caddian",
        metavar="NAME=VALUE",
        help="Set a parameter of caddian_node, such as confirm=false. Repeatable.",
    ),
]
IntervalsOut = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE.csv",
        help="Save a draft of labels, to correct and then give to `dare train --intervals`.",
        rich_help_panel=OUTPUT_PANEL,
    ),
]


def classify(
    source: SourceOrWebcam,
    model: ModelOfLanguage = "",
    threshold: SignThreshold = None,
    diver_threshold: DiverThreshold = None,
    jsonl: Jsonl = False,
    each_frame: EachFrame = False,
    output: Annotations = None,
    results: Results = None,
    report: ReviewPage = None,
    intervals_out: IntervalsOut = None,
    fps: FrameRate = None,
    fov: FieldOfView = None,
    image_kind: KindOfImage = "auto",
    left_topic: LeftTopic = None,
    right_topic: RightTopic = None,
    side_by_side: SideBySide = False,
    stereo_tolerance: StereoTolerance = DEFAULT_TOLERANCE,
    mono: Mono = False,
    encoding: Encoding = "",
    language: LanguageOfModel = "",
    caddian: CaddianSettings = None,
    threads: Threads = 1,
) -> None:
    """Find divers and read their signs in a bag, a video, pictures or a webcam.

    For a bag or a video, it lists the divers, messages, commands and refusals with their times.

    For pictures, it prints a line for each picture or stereo pair.

    For a webcam, it prints signs and commands as they come, until you press Ctrl-C.
    """
    settings = _session_settings(caddian or [])
    language = language or settings.language
    outputs = (output, results, report, intervals_out)
    run = Run(source, "pairs", fps or DEFAULT_FPS, *outputs, each_frame=each_frame or jsonl)

    if topics := result_topics(source, MESSAGES, left_topic, "--left-topic"):
        require_images(
            source,
            jsonl=jsonl,
            output=output,
            results=results,
            intervals_out=intervals_out,
            threshold=threshold,
            diver_threshold=diver_threshold,
        )
        log = DiveLog(settings, choose_language(language, _recorded_labels(source, topics)))
        dive = DiveOutputs(run, log)
        with run:
            dive.replay(source, topics, decode_again=bool(caddian))
    else:
        classifier = Classifier(model_folder(model or load_language(language).usual_model), threads)
        log = DiveLog(settings, choose_language(language, classifier.manifest.labels))
        dive = DiveOutputs(run, log)
        hints = CameraHints(image_kind, fov)
        options = BagOptions(
            left_topic, right_topic, encoding, side_by_side, stereo_tolerance, mono, hints, fps
        )
        with run:
            if intervals_out:
                dive.draft_intervals(source, intervals_out, classifier.manifest.labels)
            pairs = read_pairs(source, run.drops, options)
            live = None
            if is_live(source):
                note(f"reading {source} in the language {language or log.session.language.base}")
                note("press Ctrl-C to end")
                pairs = until_interrupted(pairs)
                live = None if each_frame else LiveLines(log.session.language)
            observer, thresholds = DiverObserver(classifier), (threshold, diver_threshold)
            singles = _process_pairs(pairs, observer, thresholds, dive, jsonl, live)
            if singles and not mono and not is_live(source):
                note(f"{singles} images had no right view; if each holds both, pass --side-by-side")

    session = log.session
    problems = session.foreign_labels_warning, session.lacking_signs_warning, session.stop_problem
    for warning in filter(None, problems):
        warn(warning)
    if run.prints_summary:
        print("\n".join(dive.summary.finish(log)))
    elif is_recording(source) or (is_live(source) and each_frame):
        # With --jsonl, standard output holds nothing but JSON.
        (note if jsonl else print)("\n".join(message_lines(log)))


def _session_settings(assignments: list[str]) -> SessionSettings:
    """Parse the NAME=VALUE words of --caddian."""
    values = {name: value for name, _, value in (each.partition("=") for each in assignments)}
    try:
        return SessionSettings.model_validate(values)
    except ValidationError as error:
        raise InputError(f"--caddian {first_problem(error)}") from None


def _recorded_labels(source: Path, topics: dict[str, str]) -> list[str]:
    """Return the labels of the model that made a bag of results, if the bag has them."""
    if "DiverAction" not in topics:
        return []
    first = first_result(source, topics["DiverAction"])
    return list(first.labels) if first else []


def _process_pairs(
    pairs: Iterable[Pair],
    observer: DiverObserver,
    thresholds: tuple[float | None, float | None],
    dive: DiveOutputs,
    jsonl: bool,
    live: LiveLines | None,
) -> int:
    """Observe each pair and pass the result to the outputs. Return how many had no right view."""
    run, singles = dive.run, 0
    for pair in pairs:
        left, right = pair
        frames = (left.frame, right.frame if right else None)
        cameras = (left.camera, right.camera if right else None)
        seen = run.observe(left, observer.observe, *frames, cameras, left.stamp, *thresholds)
        if seen is None:
            continue
        singles += right is None
        for problem in observer.problems:
            run.warn_once(problem)
        reports = dive.add(pair, seen)
        if jsonl:
            print(json_line(pair, seen, reports, run.ms), flush=True)
        elif live:
            for line in live.of_frame(seen, reports):
                print(timed_line(run.seconds, line), flush=True)
        elif not run.prints_summary:
            print(text_line(pair, seen), flush=True)
    dive.finish()
    return singles
