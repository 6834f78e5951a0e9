"""Pictures paired by their `left` and `right` names."""

import re

from onboard_common.images.file_tree import FileTree
from onboard_common.images.frames import Picture, pictures_in

_SIDE = re.compile(r"(?<![a-z])(left|right)(?=\.\w+$)", re.IGNORECASE)


def _other_side(match: re.Match[str]) -> str:
    other = "right" if match[0].lower() == "left" else "left"
    return other.upper() if match[0].isupper() else other.title() if match[0].istitle() else other


def find_pairs(tree: FileTree) -> list[tuple[Picture, Picture | None]]:
    """Pairs, and single views with None. A lost half is listed, so that reading it names it."""
    pairs: dict[str, str | None] = {}
    for name in (picture.name for picture in pictures_in(tree)):
        side = _SIDE.search(name)
        if side is None:
            pairs[name] = None
        elif side[0].lower() == "left":
            pairs[name] = _SIDE.sub(_other_side, name)
        else:
            pairs[_SIDE.sub(_other_side, name)] = name
    return [
        (Picture(tree, left), Picture(tree, right) if right else None)
        for left, right in pairs.items()
    ]
