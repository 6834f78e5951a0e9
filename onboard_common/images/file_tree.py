"""List and read the files below a folder or inside a zip file, in the same way."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from posixpath import normpath

from onboard_common.errors import BadFrameError, InputError

MAX_FILE_BYTES = 256 * 2**20
# Hidden files and folders, and the folder that macOS adds to zip files.
_HIDDEN = re.compile(r"(^|/)(\.|__MACOSX(/|$))")
# A time with a fraction in a name, as in 0.25.png or left_1700000000.25.png.
_SECONDS = re.compile(r"((?:^|/)\d+|\d{9})\.(\d+)")


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sort names by the numbers in them: `frame_9` before `frame_10`, and `0.25` before `0.3`."""
    from natsort import natsorted, ns  # imported late, since the nodes never need it

    def pad_fractions(name: str) -> str:
        return _SECONDS.sub(lambda time: f"{time[1]}_{time[2]:0<18}", name)

    return natsorted(sorted(names), key=pad_fractions, alg=ns.PATH)


def _files_below(folder: Path, prefix: str = "", above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Yield the relative names of all files below a folder, following symbolic links."""
    real = folder.resolve()
    if real in above:  # a link has led back to a folder that we are inside
        return
    for entry in list(os.scandir(folder)):
        if not entry.is_dir():
            yield prefix + entry.name
        elif not _HIDDEN.search(entry.name) and os.access(entry, os.R_OK):
            yield from _files_below(Path(entry), f"{prefix}{entry.name}/", (*above, real))


def read_file(path: Path) -> bytes:
    """Return a file's bytes, or raise a BadFrameError that gives the cause but not the path."""
    try:
        _check_file_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise BadFrameError("missing" if not path.exists() else str(error.strerror)) from None


def _check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise BadFrameError(f"larger than {MAX_FILE_BYTES >> 20} MB")


class FileTree:
    """A folder or a zip file.

    Attributes:
        names: The relative paths of its files, in natural order and without hidden files.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._zip: zipfile.ZipFile | None = None
        if root.is_dir():
            names = list(_files_below(root))
        elif not root.exists():
            raise InputError(f"{root}: no such file or folder")
        else:
            try:
                self._zip = zipfile.ZipFile(root)
            except zipfile.BadZipFile:
                raise InputError(f"{root}: not a folder, a bag or a whole zip file") from None
            # Some archivers write `./a.jpg`, and Windows PowerShell `folder\a.jpg`.
            paths = ((each.filename.replace("\\", "/"), each) for each in self._zip.infolist())
            self._members = {normpath(path): each for path, each in paths if not path.endswith("/")}
            names = list(self._members)
        self.names = in_natural_order(name for name in names if not _HIDDEN.search(name))

    def read(self, name: str) -> bytes:
        """Return the bytes of one of `names`, or raise BadFrameError."""
        if self._zip is None:
            return read_file(self.root / name)
        try:
            _check_file_size(self._members[name].file_size)
            return self._zip.read(self._members[name])
        except KeyError:
            raise BadFrameError("missing") from None
        except (OSError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise BadFrameError(f"unreadable: {error}") from None
