"""The storage files that a bag is made of."""

import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

import yaml

from onboard_common.bags.formats.mcap_file import McapFile
from onboard_common.bags.formats.records import RawMessage, Storage, unpacked, zstd
from onboard_common.bags.formats.ros1_file import Ros1File
from onboard_common.bags.formats.sqlite_file import SqliteFile
from onboard_common.errors import InputError
from onboard_common.images.file_tree import in_natural_order

METADATA_NAME = "metadata.yaml"
_STORAGES: dict[str, Callable[[Path], Storage]] = {
    ".mcap": McapFile,
    ".db3": SqliteFile,
    ".bag": Ros1File,
}
_WRAPPER = re.compile(r"\.(zstd?|active)$", re.IGNORECASE)  # compressed, or never closed


def plain_name(path: Path) -> str:
    return _WRAPPER.sub("", path.name)


def is_storage_file(path: Path) -> bool:
    is_named = Path(plain_name(path)).suffix.lower() in _STORAGES and path.name[0] != "."
    return is_named and not path.is_dir()


def storage_files(folder: Path) -> list[Path]:
    """Those that the metadata lists, packed or unpacked since. Failing that, all in the folder."""
    # A file that was being compressed is still whole under its plain name.
    files = sorted(filter(is_storage_file, folder.iterdir()), reverse=True)
    found = {plain_name(path): path for path in files}
    with suppress(OSError, yaml.YAMLError, KeyError, TypeError):
        metadata = yaml.safe_load((folder / METADATA_NAME).read_bytes())
        names = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        listed = [folder / Path(name).name for name in names]
        if not found or found.keys() & map(plain_name, listed):
            return [each if each.exists() else found.get(plain_name(each), each) for each in listed]
    return [found[name] for name in in_natural_order(found)]


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


class StorageFile:
    """One file of any kind, whole or not. `report` is told of any damage."""

    def __init__(self, path: Path, stack: ExitStack, report: Callable[[str], None]) -> None:
        self.path, self._report = path, report
        if not path.is_file():
            raise InputError(f"{path}: the file is missing")
        if path.suffix.lower() in (".zstd", ".zst"):
            path = self._unpack(path, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        try:
            self.storage = _STORAGES[Path(plain_name(path)).suffix.lower()](path)
        except Exception as error:  # each storage and compression library has its own
            raise InputError(f"{self.path}: cannot read the bag: {_one_line(error)}") from None
        self.topics = self.storage.topics

    def _unpack(self, path: Path, scratch: Path) -> Path:
        with zstd.open(path) as packed, (scratch / path.stem).open("wb") as plain:
            try:
                while block := packed.read1():
                    plain.write(block)
            except (EOFError, zstd.ZstdError):
                self._report(f"{path}: the compressed file is cut short")
        return scratch / path.stem

    @cached_property
    def start_time(self) -> int | None:
        """When its first message was recorded, in nanoseconds."""
        with suppress(Exception):  # `messages` reports it
            return next(self.storage.messages(self.topics))[1]
        return None

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        count = 0
        try:
            for topic, time, data in self.storage.messages(topics):
                yield topic, time, unpacked(data)
                count += 1
        except OSError:  # the machine's fault, such as a full temporary folder, and not the file's
            raise
        except Exception as error:
            place = "before that" if "cut short" in str(error) else "that are whole"
            self._report(f"{self.path}: {_one_line(error)}; read the {count} messages {place}")
