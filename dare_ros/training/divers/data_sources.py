"""What is known about the public data sets, beyond what their label files say.

An export merges the sets into one folder, so a frame's file name is the only sign of its source.
Add a row to `SOURCES` for a new set that is not fully labelled.
"""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class DataSource:
    """The facts that hold for every frame whose name matches `pattern`."""

    pattern: str
    has_parts: bool = True
    """Heads and hands are labelled. If not, they count neither as present nor as absent."""
    is_from_behind: bool = False
    """The camera follows a diver who swims away from it."""


SOURCES = (
    DataSource("suim_*", has_parts=False),  # its boxes come from masks of whole divers
    DataSource("scubanet_*following*", is_from_behind=True),
    DataSource("*"),
)


def source_of(path: Path) -> DataSource:
    """Return the first row of `SOURCES` that matches a frame."""
    return next(source for source in SOURCES if path.match(source.pattern))


def recording_of(path: Path) -> str:
    """Return a name that all frames of one recording share, so that a split keeps them together.

    It is the file's name without its camera and its frame number. If that leaves no number, the
    set does not name its recordings, and frames with neighbouring numbers are grouped instead.
    """
    name = path.stem.rstrip("0123456789")
    number = path.stem[len(name) :]
    name, cameras = re.subn(r"_(left|right|image_[01])(?=_)", "", name)
    if re.search(r"\d", name):
        return name
    is_video = cameras > 0
    return name + (number[:-3] if is_video else number[:-1])
