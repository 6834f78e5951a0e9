"""Which jersey colours belong to which team."""

from dataclasses import dataclass
from typing import Literal

from nao_detector_ros.detection.classes import JERSEYS

Team = Literal["own", "opponent"]


def parse_jerseys(text: str) -> frozenset[str]:
    """Return the colours in a list such as "blue, black". Raises ValueError for an unknown one."""
    colours = frozenset(text.lower().replace("grey", "gray").replace(",", " ").split())
    if unknown := colours.difference(JERSEYS):
        raise ValueError(f"{min(unknown)} is not one of {', '.join(JERSEYS)}")
    return colours


@dataclass(frozen=True)
class Teams:
    """The jersey colours of both teams in one game."""

    own: frozenset[str] = frozenset()
    opponent: frozenset[str] = frozenset()

    @classmethod
    def parse(cls, own: str, opponent: str) -> "Teams":
        """Read two lists of colours. Raises ValueError if a colour is unknown, or is in both."""
        teams = cls(parse_jerseys(own), parse_jerseys(opponent))
        if both := teams.own & teams.opponent:
            raise ValueError(f"{min(both)} is both an own and an opponent's jersey")
        return teams

    def team_of(self, jersey: str | None) -> Team | None:
        """Return a jersey's team. An unlisted colour gives None: it may be either goalkeeper's."""
        if jersey in self.own:
            return "own"
        return "opponent" if jersey in self.opponent else None
