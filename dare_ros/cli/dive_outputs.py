"""Pass the observations of a dive to each output that `dare classify` was asked for."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dare_ros.caddian.language import UNKNOWN
from dare_ros.caddian.reports import Report, Sign, Status
from dare_ros.cli.dive_summary import DiveSummary
from dare_ros.dive_log import DiveLog
from dare_ros.divers.findings import Position
from dare_ros.drawing import annotate, marks
from dare_ros.observer import DiverObservation
from dare_ros.results import action_fields, report_message, track_fields
from dare_ros.review.dive_page import DivePage
from dare_ros.review.label_draft import Held, HoldFinder
from dare_ros.review.old_statuses import with_cause
from dare_ros.review.recorded import REPORTS, read_action, read_divers, read_report
from dare_ros.stereo.sources import Pair
from dare_ros.training.data.intervals import IntervalsWriter
from onboard_common.bags.own_messages import make_message
from onboard_common.bags.result_bag import ResultBag
from onboard_common.bags.result_reader import read_results
from onboard_common.cli.run import Run
from onboard_common.errors import BadFrameError, InputError
from onboard_common.messages import stamp_of
from onboard_common.progress import note
from onboard_common.sources import is_recording


class DiveOutputs:
    """Feeds the log, the summary, the review page, the draft of labels, the bag and the video.

    Call `add` for each stereo pair and then `finish`. For a bag of results, call only `replay`.
    """

    def __init__(self, run: Run, log: DiveLog) -> None:
        self.run = run
        self.summary = DiveSummary()
        self._log = log
        self._page = DivePage(run.page, log.session.language) if run.page else None
        self._holds = HoldFinder()
        self._intervals: IntervalsWriter | None = None

    def draft_intervals(self, source: Path, output: Path, labels: Collection[str]) -> None:
        """Also write a CSV file with a row for each stretch in which a hand was held still."""
        if source.exists() and not is_recording(source):
            raise InputError(f"--intervals-out needs a bag or a video: {source} has no times")
        self._intervals = self.run.outputs.enter_context(IntervalsWriter(output, labels))

    def add(self, pair: Pair, seen: DiverObservation) -> list[Report]:
        """Record one pair in every output. Return what caddian_node would publish in answer."""
        (left, right), run = pair, self.run
        reports = self._log.hear(left.stamp, seen.action)
        if seen.divers is not None:
            self.summary.add_divers(run.seconds, seen.divers)
        if self._page:
            self._page.add_frame(run.seconds, left.stamp, seen, left.frame.bgr())
        if self._intervals:
            self._add_held(self._holds.add(run.seconds, seen, left.frame.bgr()))
        for report in reports:
            self._add_report(run.seconds, left.stamp or 0, report)

        status_lines = [] if left.stamp is None else self._log.display(run.seconds)
        if run.bag:
            _write_results(run.bag, seen, reports, status_lines)
        if run.recorder:
            picture = annotate(left.frame, right.frame if right else None, seen, status_lines)
            run.recorder.add(picture, left.name)
        return reports

    def finish(self) -> None:
        """Complete the outputs after the last pair."""
        self._add_held(self._holds.finish())
        if self._page:
            self._page.finish()
        if table := self._intervals:
            rows, unknown = table.counts.total(), table.counts[UNKNOWN]
            note(f"{table.output}: {rows} rows; name the {unknown} `{UNKNOWN}`, and check the rest")

    def replay(self, source: Path, topics: dict[str, str], decode_again: bool) -> None:
        """Feed the outputs from a bag that holds the nodes' results but no images.

        `topics` maps each message type's name to its topic. Signs, statuses and commands that the
        bag lacks are decoded from its actions. With `decode_again`, all of them are.
        """
        has_actions = "DiverAction" in topics
        if decode_again and has_actions:
            topics = {name: topic for name, topic in topics.items() if name not in REPORTS}
        to_decode = tuple(kind for name, kind in REPORTS.items() if name not in topics)
        if not has_actions:
            self.run.unit = "messages"

        for seconds, name, message in read_results(source, topics, self.run.drops):
            if name == "DiverAction" or not has_actions:
                self.run.count_frame(seconds)
            if name == "DiverAction":
                self._replay_action(seconds, message, to_decode)
            elif name in REPORTS:
                self._replay_report(seconds, name, topics[name], message)
            else:
                self._replay_divers(seconds, message)

        if self.run.page:
            remark = f"The bag holds no images. Read from it: {', '.join(topics.values())}."
            if to_decode and has_actions:
                names = ", ".join(f"diver/{kind.__name__.lower()}" for kind in to_decode)
                remark += f" Worked out from the actions: {names}."
            self.run.page.remarks.append(remark)
        self.finish()

    def _replay_action(self, seconds: float, message: Any, to_decode: tuple[type, ...]) -> None:
        stamp, action = stamp_of(message), read_action(message)
        if self._page:
            self._page.add_frame(seconds, stamp, DiverObservation(action, Position()), None)
        if to_decode:
            for report in self._log.hear(stamp, action):
                if isinstance(report, to_decode):
                    self._add_report(seconds, stamp, report)

    def _replay_report(self, seconds: float, name: str, topic: str, message: Any) -> None:
        try:
            report = read_report(name, message, self._log.session.language)
        except BadFrameError as error:
            self.run.drops.add(f"{topic} at {seconds:.3f} s: {error}")
        else:
            self._add_report(seconds, stamp_of(message), report)

    def _replay_divers(self, seconds: float, message: Any) -> None:
        divers = read_divers(message)
        if message.divers_known:
            self.summary.add_divers(seconds, divers)
        if self._page:
            self._page.add_divers(seconds, divers, None)

    def _add_report(self, seconds: float, stamp: int, report: Report) -> None:
        if isinstance(report, Status):
            report = with_cause(report, self._log.status)
        elif isinstance(report, Sign):
            self.summary.add_sign(report.label)
        self._log.add(seconds, report)
        if self._page:
            self._page.add_report(seconds, stamp, report)

    def _add_held(self, held: Held | None) -> None:
        if held and self._intervals:
            row = self._intervals.add(held.start, held.end, held.label)
            if self._page:
                self._page.add_held(replace(held, start=row.start, end=row.end), row.line)


def _write_results(
    bag: ResultBag, seen: DiverObservation, reports: Sequence[Report], status_lines: Sequence[str]
) -> None:
    """Write what both nodes would publish for one pair, and an overlay for bag viewers."""
    bag.write("/diver/action", "DiverAction", **action_fields(seen, make_message))
    bag.write("/diver/tracks", "DiverArray", **track_fields(seen, make_message))
    for report in reports:
        topic, name, fields = report_message(report, make_message)
        bag.write(f"/{topic}", name, **fields)
    bag.write_overlay("/diver/overlay", marks(seen), [str(seen.action), *status_lines])
