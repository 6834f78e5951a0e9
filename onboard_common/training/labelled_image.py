"""An image's labelled boxes, and how an export's classes map onto the caller's."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from onboard_common.arrays import Array
from onboard_common.errors import InputError

# The caller's name for each class, with the names or numbers that an export may give it.
Classes = Mapping[str, Collection[str]]
# One label: the export's id of its class, and its corners in fractions of the image.
LabelRow = tuple[Any, Any]

MAX_FRACTION = 1.5  # a box may overhang its image, but a coordinate past this is in pixels


@dataclass(frozen=True)
class LabelledImage:
    """One image with its labels, by the caller's class names.

    Boxes are float32 (N, 4): x_min, y_min, x_max, y_max in fractions of the image. A class that the
    export does not name has no key, which means that it is unlabelled, not absent.
    """

    path: Path
    boxes: dict[str, Array]
    crowds: dict[str, Array]  # regions that count neither as the class nor as background
    # The number of boxes of each class that was not asked for, by the export's name for it.
    other_classes: Mapping[str, int] = field(default_factory=dict)


def no_boxes() -> Array:
    """Return an empty array of boxes."""
    return np.zeros((0, 4), np.float32)


class ClassMap:
    """Matches the classes that an export names to the ones that the caller wants.

    `names` gives the export's name for each of its ids, and `source` is the file that says so. If
    `classes` is empty, each of the export's classes is wanted under its own name. Otherwise the
    export must have the first of them, or InputError is raised.
    """

    def __init__(self, names: Mapping[Any, Any], classes: Classes, source: Path) -> None:
        self._names = names
        self._ids = _match_ids(names, classes, source) if classes else _own_ids(names, source)
        self.wanted_ids: set[Any] = set().union(*self._ids.values())

    def label(
        self, path: Path, boxes: Sequence[LabelRow], crowds: Sequence[LabelRow] = ()
    ) -> LabelledImage:
        """Sort an image's labels by class, and count those of the classes that are not wanted."""
        others = (key for key, _ in boxes if key not in self.wanted_ids)
        counts = Counter(str(self._names.get(key, key)) for key in others)
        return LabelledImage(path, self._by_class(boxes), self._by_class(crowds), counts)

    def _by_class(self, rows: Sequence[LabelRow]) -> dict[str, Array]:
        return {
            name: _clipped([box for key, box in rows if key in ids])
            for name, ids in self._ids.items()
        }


def _own_ids(names: Mapping[Any, Any], source: Path) -> dict[str, set[Any]]:
    if not names:
        raise InputError(f"{source}: no data.yaml, obj.names or COCO file names the classes")
    return {str(name): {key for key in names if names[key] == name} for name in names.values()}


def _match_ids(names: Mapping[Any, Any], classes: Classes, source: Path) -> dict[str, set[Any]]:
    """Return the export's ids for each of `classes` that it has."""
    found = {}
    for name, spellings in classes.items():
        wanted = set(map(_plain_spelling, spellings))
        if ids := {key for key in names if wanted & set(map(_plain_spelling, (key, names[key])))}:
            found[name] = ids
    first = next(iter(classes))
    if first in found:
        return found
    option = f"--{first.replace('_', '-')}-class"
    if names:
        raise InputError(
            f"{source}: which class is the {first}? Pass {option} with one or more of: "
            + ", ".join(map(str, names.values()))
        )
    raise InputError(
        f"{source}: no data.yaml, obj.names or COCO file names the classes. "
        f"Pass {option} with the {first}'s number"
    )


def _plain_spelling(name: object) -> str:
    """Return a class's name without case, punctuation or a plural's s."""
    return re.sub(r"[\W_]+", "", str(name).casefold()).removesuffix("s")


def _clipped(boxes: list[Any]) -> Array:
    """Clip boxes to the image, and drop those of which nothing is left."""
    clipped = np.array(boxes, np.float32).reshape(-1, 4).clip(0, 1)
    kept: Array = clipped[(clipped[:, 2:] > clipped[:, :2]).all(1)]
    return kept
