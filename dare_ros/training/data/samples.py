"""One labelled pair, and the spelling of labels."""

import re
from dataclasses import dataclass

from dare_ros.signs.tree import NONE, PAPER_TREE
from dare_ros.signs.views import prepare_views
from onboard_common.arrays import Array, Box
from onboard_common.images.frames import Picture
from onboard_common.times import clock_time

_OTHER_NAMES = {"true_neg": NONE, "no_gesture": NONE, "null": NONE, "tesselation": "mosaic"}


@dataclass(frozen=True)
class Sample:
    label: str
    left: Picture
    right: Picture | None
    scenario: str  # a dive or a bag; empty if the data does not say
    clip: str = ""  # set where the data says which frames are one showing of a sign
    is_test: bool = False
    run: int = 0  # near-duplicates share a run, and no split parts them
    hands: tuple[tuple[Box, ...], tuple[Box, ...]] = ((), ())  # in the left and the right view
    seconds: float | None = None  # since its recording's start

    @property
    def place(self) -> str:
        """Where a person would look for it."""
        if self.seconds is None:
            return str(self.left)
        return f"{self.scenario} {clock_time(self.seconds)}"

    def views(self, count: int, size: int) -> Array:
        right = self.right.read() if self.right and count == 2 else None
        return prepare_views(self.left.read(), right, count, size)


def label_key(name: str) -> str:
    """Equal for `Start comm` and `start_comm`."""
    key = re.sub(r"[\s_-]+", "_", name.strip().casefold())
    return _OTHER_NAMES.get(key, key)


class Spelling:
    """CADDIAN's labels as the decoder needs them; others as the user first wrote them."""

    def __init__(self) -> None:
        self._known = {label: label for label in PAPER_TREE.labels}

    def __call__(self, name: str) -> str:
        return self._known.setdefault(label_key(name), name.strip())
