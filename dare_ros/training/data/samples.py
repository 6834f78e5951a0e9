"""One labelled picture or stereo pair, and the rules by which two labels count as the same."""

import re
from dataclasses import dataclass

from dare_ros.signs.tree import NONE, PAPER_TREE, SCUBA_TREE
from dare_ros.signs.views import check_pair, prepare_views
from onboard_common.arrays import Array, Box
from onboard_common.images.frames import Picture
from onboard_common.times import clock_time

# Other names for our labels, as the CADDY release and the paper write them.
_SYNONYMS = {"true_neg": NONE, "no_gesture": NONE, "null": NONE, "tesselation": "mosaic"}


@dataclass(frozen=True)
class Sample:
    """One labelled picture or stereo pair. The pictures stay on disk until they are read."""

    label: str
    left: Picture
    right: Picture | None
    scenario: str  # names its dive or its bag; empty if the data does not say
    clip: str = ""  # names one repetition of a sign; empty if the data does not say
    is_test: bool = False  # it is in the data's own validation or test split
    run: int = 0  # near-duplicate frames share this number, and no split parts them
    # The signing hands' boxes in pixels, in the left and in the right view.
    hands: tuple[tuple[Box, ...], tuple[Box, ...]] = ((), ())
    seconds: float | None = None  # since the start of its recording, if it is from one

    @property
    def place(self) -> str:
        """Where a person can find it: its file, or its recording and the time in it."""
        if self.seconds is None:
            return str(self.left)
        return f"{self.scenario} {clock_time(self.seconds)}"

    def views(self, count: int, size: int) -> Array:
        """Read it as a whole-frame model's input: BGR bytes of shape (count, size, size, 3)."""
        right = self.right.read() if self.right and count == 2 else None
        left = self.left.read()
        check_pair(left, right)
        return prepare_views(left, right, count, size)


def label_key(name: str) -> str:
    """Return a form of a label that is equal for all its spellings, such as `Start comm`."""
    key = re.sub(r"[\s_-]+", "_", name.strip().casefold())
    return _SYNONYMS.get(key, key)


class LabelSpeller:
    """Gives all spellings of one label the same name.

    A shipped model's labels get the names that it knows. Any other keeps its first spelling.
    """

    def __init__(self) -> None:
        self._known = {label: label for label in PAPER_TREE.labels + SCUBA_TREE.labels}

    def __call__(self, name: str) -> str:
        return self._known.setdefault(label_key(name), name.strip())
