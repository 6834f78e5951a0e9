"""Pair picture files by their names, such as `dive_001_left.jpg` and `dive_001_right.jpg`."""

import re

from onboard_common.images.file_tree import FileTree
from onboard_common.images.frames import Picture, pictures_in

# The word "left" or "right", directly before the file's suffix.
_SIDE = re.compile(r"(?<![a-z])(left|right)(?=\.\w+$)", re.IGNORECASE)


def find_pairs(tree: FileTree) -> list[tuple[Picture, Picture | None]]:
    """Return every (left, right) pair in a folder or zip file. A single view comes with None.

    A pair is listed even if one of its files is missing, so that reading it reports that file.
    """
    right_names: dict[str, str | None] = {}  # by the left view's name
    for name in (picture.name for picture in pictures_in(tree)):
        side = _SIDE.search(name)
        if side is None:
            right_names[name] = None
        elif side[0].lower() == "left":
            right_names[name] = _SIDE.sub(_opposite_side, name)
        else:
            right_names[_SIDE.sub(_opposite_side, name)] = name
    return [
        (Picture(tree, left), Picture(tree, right) if right else None)
        for left, right in right_names.items()
    ]


def _opposite_side(match: re.Match[str]) -> str:
    """Return "right" for "left" and the reverse, with the same capitals."""
    side = match[0]
    opposite = "right" if side.lower() == "left" else "left"
    if side.isupper():
        return opposite.upper()
    return opposite.title() if side.istitle() else opposite
