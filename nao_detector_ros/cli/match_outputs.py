"""Everything that `nao-detector detect` prints and writes. A new output belongs here."""

import json
from pathlib import Path

from nao_detector_ros.cli.match_summary import MatchSummary
from nao_detector_ros.drawing import annotate, caption, marks
from nao_detector_ros.labelling.draft import LabelDraft
from nao_detector_ros.observation import Observation
from nao_detector_ros.results import box_array_fields, json_fields
from nao_detector_ros.review.match_page import MatchPage
from onboard_common.bags.own_messages import make_message
from onboard_common.cli.run import Run
from onboard_common.progress import note, printable
from onboard_common.sources import Shot
from onboard_common.times import clock_time


class MatchOutputs:
    """Passes each frame's observation to the outputs that the user asked for.

    Call `add` for each frame and then `finish`, inside the run's `with` block. Call
    `print_summary` after that block, when the files have their names.
    """

    def __init__(self, run: Run, jsonl: bool, ground_frame: str) -> None:
        self._run = run
        self._jsonl = jsonl
        self._ground_frame = ground_frame
        self._summary = MatchSummary() if run.prints_summary else None
        self._page = MatchPage(run.page) if run.page else None
        self._draft: LabelDraft | None = None
        self._draft_note = ""

    def add_draft(self, draft: LabelDraft) -> None:
        """Also offer the frames to a draft of labels, which is saved with the run's outputs."""
        self._draft = self._run.outputs.enter_context(draft)

    def add(self, shot: Shot, observation: Observation) -> None:
        """Print and write the frame that the run has just counted."""
        run = self._run
        file_name = Path(shot.name).name if shot.elapsed is None else None
        if self._summary:
            self._summary.add_frame(run.seconds, observation)
        elif self._jsonl:
            print(_json_line(shot, observation, run.ms))
        else:
            print(_text_line(shot, observation))
        if run.bag:
            fields = box_array_fields(observation, self._ground_frame, make_message)
            run.bag.write("/robot_boxes", "RobotBoxArray", **fields)
            count = f"robots: {len(observation.robots)}"
            run.bag.write_overlay("/robot_overlay", marks(observation), [count])
        if run.recorder:
            run.recorder.add(annotate(shot.frame, observation), shot.name)
        if self._page:
            self._page.add_frame(run.seconds, observation, shot.frame.bgr(), file_name)
        if self._draft:
            self._draft.add_frame(shot.frame, printable(file_name or clock_time(run.seconds)))

    def add_recorded(self, observation: Observation) -> None:
        """Take an observation from a bag of results, which has no picture."""
        if self._summary:
            self._summary.add_frame(self._run.seconds, observation)
        if self._page:
            self._page.add_frame(self._run.seconds, observation, None)

    def finish(self) -> None:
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
        if self._summary:
            print("\n".join(self._summary.lines()), flush=True)
        if self._draft_note:
            note(self._draft_note)


def _json_line(shot: Shot, observation: Observation, ms: float) -> str:
    found = json_fields(observation)
    return json.dumps({"image": shot.name, "stamp": shot.stamp, **found, "ms": round(ms, 3)})


def _text_line(shot: Shot, observation: Observation) -> str:
    parts = [] if observation.robots else ["no robots"]
    for each in observation.objects:
        parts.append(f"{[round(side) for side in each.box]} {caption(each, with_id=False)}")
    return printable(f"{shot.name}: {', '.join(parts)}")
