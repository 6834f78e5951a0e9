"""Pictures in a folder or a zip file, paired by their `left` and `right` names."""

import os
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from onboard_common.errors import BadFrameError, InputError
from onboard_common.images.frames import IMAGE_SUFFIXES, MAX_FILE_BYTES, Frame, decode_compressed

_SIDE = re.compile(r"(?<![a-z])(left|right)(?=\.\w+$)", re.IGNORECASE)


class FileTree:
    """The visible files below a folder or inside a zip, by relative name, in natural order."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._zip: zipfile.ZipFile | None = None
        if root.is_dir():
            names = [
                (Path(folder) / name).relative_to(root).as_posix()
                for folder, _, files in os.walk(root, followlinks=True)
                for name in files
            ]
        elif not root.exists():
            raise InputError(f"{root}: no such file or folder")
        else:
            try:
                self._zip = zipfile.ZipFile(root)
            except zipfile.BadZipFile:
                raise InputError(f"{root}: not a folder, a bag or a whole zip file") from None
            names = [name for name in self._zip.namelist() if not name.endswith("/")]
        visible = (name for name in names if not re.search(r"(^|/)(\.|__MACOSX/)", name))
        self.names = sorted(visible, key=_natural_order)

    def read(self, name: str) -> bytes:
        try:
            size = (
                self._zip.getinfo(name).file_size
                if self._zip
                else (self.root / name).stat().st_size
            )
            if size > MAX_FILE_BYTES:
                raise BadFrameError(f"larger than {MAX_FILE_BYTES >> 20} MB")
            return self._zip.read(name) if self._zip else (self.root / name).read_bytes()
        except (KeyError, FileNotFoundError):
            raise BadFrameError("missing") from None
        except (OSError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise BadFrameError(f"unreadable: {error}") from None


@dataclass(frozen=True)
class Picture:
    tree: FileTree
    name: str

    def __str__(self) -> str:
        return str(self.tree.root / self.name)

    def read(self) -> Frame:
        try:
            return decode_compressed(self.tree.read(self.name))
        except BadFrameError as error:
            raise BadFrameError(f"{self}: {error}") from None


def _natural_order(name: str) -> list[str]:
    return [part.zfill(24) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def _other_side(match: re.Match[str]) -> str:
    other = "right" if match[0].lower() == "left" else "left"
    return other.upper() if match[0].isupper() else other.title() if match[0].istitle() else other


def find_pairs(tree: FileTree) -> list[tuple[Picture, Picture | None]]:
    """Pairs, and single views with None. A lost half is listed, so that reading it names it."""
    pairs: dict[str, str | None] = {}
    for name in tree.names:
        if PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES:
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
