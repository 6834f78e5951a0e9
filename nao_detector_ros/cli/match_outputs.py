"""Everything that `nao-detector detect` prints and writes. A new output belongs here."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from nao_detector_ros.cli.field_summary import FieldSummary
from nao_detector_ros.cli.field_video import FieldVideo
from nao_detector_ros.cli.match_summary import MatchSummary
from nao_detector_ros.drawing import annotate, caption, marks
from nao_detector_ros.field.field_list import FieldList
from nao_detector_ros.field_map import FieldMap
from nao_detector_ros.field_results import ball_track_fields, field_json, track_array_fields
from nao_detector_ros.labelling.draft import LabelDraft
from nao_detector_ros.observation import Observation
from nao_detector_ros.results import box_array_fields, json_fields
from nao_detector_ros.review.match_page import MatchPage
from onboard_common.bags.own_messages import make_message
from onboard_common.bags.result_bag import ResultBag
from onboard_common.cli.run import Run
from onboard_common.images.recording import Recorder
from onboard_common.progress import note, printable
from onboard_common.sources import Shot
from onboard_common.times import clock_time


class FrameResult(NamedTuple):
    """What one frame gave."""

    camera: str  # `top` or `bottom`, or empty if only one camera is read
    observation: Observation
    field: FieldList | None  # after this frame; None if the frame had no ground positions


class MatchOutputs:
    """Passes each frame's result to the outputs that the user asked for.

    `cameras` holds the name of each camera that is read. Call `add` for each frame and then
    `finish`, inside the run's `with` block. Call `print_summary` after that block, when the files
    have their names.
    """

    def __init__(
        self, run: Run, cameras: Sequence[str], jsonl: bool, ground_frame: str, field_map: FieldMap
    ) -> None:
        self._run = run
        self._jsonl = jsonl
        self._ground_frame = ground_frame
        self._map = field_map
        self._has_two_cameras = len(cameras) > 1
        self._summaries = {camera: MatchSummary() for camera in cameras}
        self._field_summary = FieldSummary()
        self._page = MatchPage(run.page) if run.page else None
        self._field_view: FieldVideo | None = None
        self._joint_video: FieldVideo | None = None
        if run.recorder and self._has_two_cameras:
            self._joint_video = FieldVideo(run.recorder, field_map, cameras)
        self._draft: LabelDraft | None = None
        self._draft_note = ""

    def add_draft(self, draft: LabelDraft) -> None:
        """Also offer the frames to a draft of labels, which is saved with the run's outputs."""
        self._draft = self._run.outputs.enter_context(draft)

    def add_field_view(self, recorder: Recorder) -> None:
        """Also draw the view from above, which is saved with the run's outputs."""
        self._field_view = FieldVideo(self._run.outputs.enter_context(recorder), self._map)

    def add(self, shot: Shot, result: FrameResult) -> None:
        """Print and write the frame that the run has just counted."""
        run, (camera, observation, field) = self._run, result
        file_name = Path(shot.name).name if shot.elapsed is None else None
        if self._jsonl:
            print(_json_line(shot, result, run.ms))
        elif not run.prints_summary:
            print(_text_line(shot, observation))
        if run.bag:
            self._write_messages(run.bag, shot, result)
        if self._joint_video:
            self._joint_video.add_frame(camera, observation, annotate(shot.frame, observation))
        elif run.recorder:
            run.recorder.add(annotate(shot.frame, observation), shot.name)
        if self._page:
            self._page.add_frame(run.seconds, observation, shot.frame.bgr(), file_name, camera)
        if self._draft:
            source = file_name or f"{clock_time(run.seconds)} {camera}".strip()
            self._draft.add_frame(shot.frame, printable(source))
        self._add_observation(camera, observation)
        if field:
            self.add_field(field)

    def add_recorded(self, camera: str, observation: Observation) -> None:
        """Take an observation from a bag of results, which has no picture."""
        if self._page:
            self._page.add_frame(self._run.seconds, observation, None, None, camera)
        self._add_observation(camera, observation)

    def add_field(self, field: FieldList) -> None:
        """Take the list that follows the latest frame."""
        if self._run.prints_summary:
            self._field_summary.add(self._run.seconds, field)
        for video in filter(None, (self._joint_video, self._field_view)):
            video.add_field(field)

    def finish(self) -> None:
        for each in filter(None, (self._joint_video, self._field_view)):
            each.finish()
        if self._page:
            self._page.finish()
        if self._draft:
            frames = self._draft.finish()
            boxes = sum(len(frame.detections) for frame in frames)
            self._draft_note = (
                f"wrote {self._draft.output}: {len(frames)} of {self._run.count} frames, with "
                f"{boxes} model-labelled boxes. Correct them before you train"
            )

    def print_summary(self) -> None:
        if self._run.prints_summary:
            print("\n".join(self._summary_lines()), flush=True)
        if self._draft_note:
            note(self._draft_note)

    def _add_observation(self, camera: str, observation: Observation) -> None:
        """Feed the outputs that need no picture."""
        if self._run.prints_summary:
            self._summaries[camera].add_frame(self._run.seconds, observation)
        if self._field_view:
            self._field_view.add_frame(camera, observation, None)

    def _write_messages(self, bag: ResultBag, shot: Shot, result: FrameResult) -> None:
        """Write what the nodes would publish for a frame, on the topics of `nao.launch.xml`."""
        camera, observation, field = result
        namespace = f"/camera/{camera}" if camera else ""
        fields = box_array_fields(observation, self._ground_frame, make_message)
        bag.write(f"{namespace}/robot_boxes", "RobotBoxArray", **fields)
        count = f"robots: {len(observation.robots)}"
        bag.write_overlay(f"{namespace}/robot_overlay", marks(observation), [count])
        if field:
            bag.begin_frame(replace(shot, stamp=field.stamp, frame_id=field.ground_frame))
            bag.write("/ball", "BallTrack", **ball_track_fields(field, make_message))
            bag.write("/robots", "RobotTrackArray", **track_array_fields(field, make_message))

    def _summary_lines(self) -> list[str]:
        """Return the field list's summary for two cameras with poses, and else each camera's."""
        summaries = self._summaries.items()
        if self._has_two_cameras and (field_lines := self._field_summary.lines()):
            counts = [f"{camera} camera, {summary.counts()}" for camera, summary in summaries]
            return field_lines + counts
        lines = []
        for camera, summary in summaries:
            lines += [f"{camera} camera:", *summary.lines()] if camera else summary.lines()
        return lines


def _json_line(shot: Shot, result: FrameResult, ms: float) -> str:
    line = {
        "image": shot.name,
        "camera": result.camera or None,
        "stamp": shot.stamp,
        **json_fields(result.observation),
        "field": field_json(result.field) if result.field else None,
        "ms": round(ms, 3),
    }
    return json.dumps(line)


def _text_line(shot: Shot, observation: Observation) -> str:
    parts = [] if observation.robots else ["no robots"]
    for each in observation.objects:
        parts.append(f"{[round(side) for side in each.box]} {caption(each, with_id=False)}")
    return printable(f"{shot.name}: {', '.join(parts)}")
