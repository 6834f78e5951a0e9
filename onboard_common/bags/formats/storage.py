"""Find the files that make up a bag, and open each with the reader for its format."""

import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

import yaml

from onboard_common.bags.formats.mcap_file import McapFile
from onboard_common.bags.formats.records import (
    CUT_SHORT,
    RawMessage,
    Storage,
    decompress_message,
    zstd,
)
from onboard_common.bags.formats.ros1_file import Ros1File
from onboard_common.bags.formats.sqlite_file import SqliteFile
from onboard_common.errors import InputError
from onboard_common.images.file_tree import in_natural_order

METADATA_NAME = "metadata.yaml"
_READERS: dict[str, Callable[[Path], Storage]] = {
    ".mcap": McapFile,
    ".db3": SqliteFile,
    ".bag": Ros1File,
}
# The second suffix of a file that is compressed as a whole, or that ROS 1 never closed.
_EXTRA_SUFFIX = re.compile(r"\.(zstd?|active)$", re.IGNORECASE)


def plain_name(path: Path) -> str:
    """Return a storage file's name without a second suffix: `a.mcap` for `a.mcap.zstd`."""
    return _EXTRA_SUFFIX.sub("", path.name)


def is_storage_file(path: Path) -> bool:
    """Return whether the path is named like a file of a bag, and is not hidden."""
    has_suffix = Path(plain_name(path)).suffix.lower() in _READERS
    return has_suffix and not path.name.startswith(".") and not path.is_dir()


def storage_files(folder: Path) -> list[Path]:
    """Return the files that a bag's metadata lists, or else every storage file in its folder.

    A listed file is also found if it has been compressed or decompressed since.
    """
    # If a file exists in both forms, its compression may have been interrupted. The reverse order
    # lets the plain one win.
    files = sorted(filter(is_storage_file, folder.iterdir()), reverse=True)
    found = {plain_name(path): path for path in files}
    with suppress(OSError, yaml.YAMLError, KeyError, TypeError):
        metadata = yaml.safe_load((folder / METADATA_NAME).read_bytes())
        names = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        listed = [folder / Path(name).name for name in names]
        were_all_renamed = found and not found.keys() & map(plain_name, listed)
        if not were_all_renamed:
            return [each if each.exists() else found.get(plain_name(each), each) for each in listed]
    return [found[name] for name in in_natural_order(found)]


class StorageFile:
    """One file of a bag, in any format, whole or damaged.

    Args:
        stack: Keeps the temporary copy of a compressed file until it is closed.
        report: Is called with a description of any damage.
    """

    def __init__(self, path: Path, stack: ExitStack, report: Callable[[str], None]) -> None:
        self.path = path
        self._report = report
        if not path.is_file():
            raise InputError(f"{path}: the file is missing")
        if path.suffix.lower() in (".zstd", ".zst"):
            path = self._decompress(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        try:
            self.storage = _READERS[Path(plain_name(path)).suffix.lower()](path)
        except Exception as error:  # each storage and compression library has its own errors
            raise InputError(f"{self.path}: cannot read the bag: {_one_line(error)}") from None
        self.topics = self.storage.topics

    def _decompress(self, folder: Path) -> Path:
        """Write as much of the file as can be decompressed into `folder`, and return its path."""
        copy = folder / self.path.stem
        with zstd.open(self.path) as compressed, copy.open("wb") as plain:
            try:
                while block := compressed.read1():
                    plain.write(block)
            except (EOFError, zstd.ZstdError):
                self._report(f"{self.path}: the compressed file is cut short")
        return copy

    @cached_property
    def start_time(self) -> int | None:
        """When its first message was recorded, in nanoseconds, or None if it has none."""
        with suppress(Exception):  # `messages` reports the damage
            return next(self.storage.messages(self.topics))[1]
        return None

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        """Yield the readable messages of these topics in time order, and then report any damage."""
        count = 0
        try:
            for topic, time, data in self.storage.messages(topics):
                yield topic, time, decompress_message(data)
                count += 1
        except OSError:  # the machine's fault, such as a full temporary folder, and not the file's
            raise
        except Exception as error:
            which = "before that" if CUT_SHORT in str(error) else "that are whole"
            self._report(f"{self.path}: {_one_line(error)}; read the {count} messages {which}")


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__
