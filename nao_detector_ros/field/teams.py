"""Which jersey colours belong to which team."""

from dataclasses import dataclass
from typing import Literal

from nao_detector_ros.detection.classes import JERSEYS

Team = Literal["own", "opponent"]


def parse_jerseys(text: str) -> frozenset[str]:
    """Colours separated by commas or spaces. Raises ValueError for one that is not a jersey's."""
    colours = frozenset(text.lower().replace("grey", "gray").replace(",", " ").split())
    if unknown := colours.difference(JERSEYS):
        raise ValueError(f"{min(unknown)} is not one of {', '.join(JERSEYS)}")
    return colours


@dataclass(frozen=True)
class Teams:
    own: frozenset[str] = frozenset()
    opponent: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, own: str, opponent: str) -> "Teams":
        """Raises ValueError if a colour is unknown, or on both sides."""
        teams = cls(parse_jerseys(own), parse_jerseys(opponent))
        if both := teams.own & teams.opponent:
            raise ValueError(f"{min(both)} is both an own and an opponent's jersey")
        return teams

    def of(self, jersey: str | None) -> Team | None:
        """None for a colour that is not listed: it may be either goalkeeper's."""
        return "own" if jersey in self.own else "opponent" if jersey in self.opponent else None
