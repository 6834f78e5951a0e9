"""What `dare classify` prints at once, while it reads a webcam."""

from collections.abc import Iterator, Sequence

from dare_ros.caddian.language import Language
from dare_ros.caddian.reports import Cause, Command, Report, Status
from dare_ros.dive_log import describe_command
from dare_ros.observer import DiverObservation
from dare_ros.signs.tree import NONE, POSES

MIN_FRAMES = 3  # in a row with one label, which make it the label that is shown
_UNPRINTED = (Cause.SIGN, Cause.TAIL_ENDED)  # statuses that would only repeat an earlier line


class LiveLines:
    """Words each sign as it begins, each change of status, and each command.

    Signs come from the frames and not from the decoder. A user who tries one therefore sees it at
    once, even if it is part of no message.
    """

    def __init__(self, language: Language) -> None:
        self._rests = language.no_signs
        self._shown = NONE
        self._label, self._frames = NONE, 0  # the latest run of frames with one label

    def of_frame(self, seen: DiverObservation, reports: Sequence[Report]) -> Iterator[str]:
        """Yield the news of one frame. `reports` are the session's answer to it."""
        if self._begins_sign(seen):
            yield f"sign: {seen.action.label}{self._remark(seen)}"
        for report in reports:
            if isinstance(report, Command):
                yield describe_command(report)
            elif isinstance(report, Status) and report.cause not in _UNPRINTED:
                yield report.text

    def _begins_sign(self, seen: DiverObservation) -> bool:
        action = seen.action
        label = action.label if action.accepted and action.label not in POSES else NONE
        self._label, self._frames = label, self._frames + 1 if label == self._label else 1
        if self._frames != MIN_FRAMES or label == self._shown:
            return False
        self._shown = label
        return label != NONE

    def _remark(self, seen: DiverObservation) -> str:
        if seen.action.label in self._rests:
            return " (it counts as a rest)"
        if seen.divers is not None and not seen.action.diver_id:
            return " (its diver was not found, so it cannot give an order)"
        return ""
