"""The storage files that a bag is made of."""

import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from pathlib import Path

import yaml

from onboard_common.bags.mcap_file import MAX_RECORD_BYTES, Row, open_mcap, zstd
from onboard_common.bags.sqlite_file import SqliteFile
from onboard_common.errors import InputError

METADATA_NAME = "metadata.yaml"
_STORAGE_NAME = re.compile(r"[^.].*\.(mcap|db3)(\.zstd)?")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # a serialised message starts with 0


def is_storage_file(path: Path) -> bool:
    return bool(_STORAGE_NAME.fullmatch(path.name))


def storage_files(folder: Path) -> list[Path]:
    """Those that the metadata lists; without it, as after a power cut, all in the folder."""
    try:
        listed = yaml.safe_load((folder / METADATA_NAME).read_bytes())
        names = listed["rosbag2_bagfile_information"]["relative_file_paths"]
        return [folder / Path(name).name for name in names]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        files = set(filter(is_storage_file, folder.iterdir()))
        # A file that was being compressed is still whole under its old name.
        files -= {path.with_name(f"{path.name}.zstd") for path in files}
        return sorted(files, key=_split_number)


def _split_number(path: Path) -> tuple[int, str]:
    name = path.name.removesuffix(".zstd")
    return len(name), name  # _10 comes after _9


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


class StorageFile:
    """One mcap or sqlite3 file, whole or not. `report` is told of any damage."""

    def __init__(self, path: Path, stack: ExitStack, report: Callable[[str], None]) -> None:
        self._name, self._report = path, report
        if not path.is_file():
            raise InputError(f"{path}: the file is missing")
        if path.suffix == ".zstd":
            path = self._unpack(path, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        try:
            self._file = open_mcap(path) if path.suffix == ".mcap" else SqliteFile(path)
        except Exception as error:  # each storage and compression library has its own
            raise InputError(f"{self._name}: cannot read the bag: {_one_line(error)}") from None
        stack.callback(self._file.close)
        self.types = self._file.types

    def _unpack(self, path: Path, scratch: Path) -> Path:
        with zstd.open(path) as packed, (scratch / path.stem).open("wb") as plain:
            try:
                while block := packed.read1():
                    plain.write(block)
            except (EOFError, zstd.ZstdError):
                self._report(f"{path}: the compressed file is cut short")
        return scratch / path.stem

    def rows(self, topics: Collection[str]) -> Iterator[Row]:
        count = 0
        try:
            for topic, time, data in self._file.rows(topics):
                yield topic, time, _unpacked(data)
                count += 1
        except Exception as error:
            self._report(f"{self._name}: {_one_line(error)}; read the {count} messages before that")


def _unpacked(data: bytes) -> bytes:
    """A message past the limit is cut there, and so dropped as damaged."""
    if data.startswith(_ZSTD_MAGIC):
        return zstd.ZstdDecompressor().decompress(data, MAX_RECORD_BYTES)
    return data
