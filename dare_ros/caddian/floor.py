"""A message belongs to one diver: whose frames the decoder is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.language import Language
from dare_ros.signs.tree import NONE

PAUSE = 2.0  # seconds without a sign after which a diver between messages gives way
_REST = FrameLabels(NONE, 1.0, False)


@dataclass(frozen=True)
class Company:
    """Who is in view, by track id. A model that knows no divers leaves it empty."""

    speaker: int = 0  # whose the frame's own label is; 0 if that is unknown
    divers: Mapping[int, FrameLabels] = field(default_factory=dict)

    @staticmethod
    def of(action: Any) -> "Company":
        """From a DiverAction."""
        divers = {
            each.diver_id: FrameLabels(each.label, each.score, each.accepted)
            for each in action.divers
        }
        return Company(action.diver_id, divers)


class Floor:
    def __init__(self, language: Language, quiet_time: float) -> None:
        self._rests, self._quiet_time = {"", NONE, *language.rests}, quiet_time
        self.holder = 0
        self.unseen = 0.0  # seconds for which the holder has been out of view
        self._quiet: dict[int, float] = {}  # seconds since each recent signer's last sign

    def update(
        self, frame: FrameLabels, company: Company, seconds: float, is_busy: bool
    ) -> tuple[FrameLabels, bool]:
        """The holder's frame, and whether the floor has just gone to a diver who had begun unheard.

        While `is_busy` with a message or its confirmation, the floor stays with its diver.
        """
        divers = dict(company.divers) | ({company.speaker: frame} if company.speaker else {})
        signing = [diver for diver, labels in divers.items() if labels.label not in self._rests]
        self._quiet = {
            diver: quiet + seconds
            for diver, quiet in self._quiet.items()
            if quiet < self._quiet_time
        }
        is_free = not is_busy and self._quiet.get(self.holder, PAUSE) >= PAUSE
        is_late = False
        if signing and (is_free or not self.holder) and self.holder not in signing:
            self.holder = company.speaker if company.speaker in signing else signing[0]
            is_late = self.holder in self._quiet
        self._quiet |= dict.fromkeys(signing, 0.0)
        self.unseen = self.unseen + seconds if self.holder and self.holder not in divers else 0.0
        if company.speaker == self.holder or frame.label in self._rests:
            return divers[self.holder] if self.holder in signing else frame, is_late
        if company.speaker or self.holder in signing:
            return divers.get(self.holder, _REST), is_late
        # Nobody's hand is a reason to doubt, and never a reason to believe.
        return replace(frame, accepted=False), is_late
