"""Write outputs safely: never over an existing one, and never half-finished under its name."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import TypeVar

from onboard_common.errors import InputError

DraftT = TypeVar("DraftT", bound="Draft")


def require_unused(output: Path, is_file: bool = False) -> None:
    """Raise InputError if the output exists. If it is to be a folder, an empty one may exist."""
    if output.exists() and (is_file or not output.is_dir() or any(output.iterdir())):
        raise InputError(f"{output} exists: choose another output")


def require_distinct(*outputs: Path | None) -> None:
    """Raise InputError if two outputs have the same path, or if one would lie inside another."""
    for first, second in permutations(filter(None, outputs), 2):
        if first.resolve() == second.resolve():
            raise InputError(f"{first} is named for two outputs: give each its own name")
        if second.resolve().is_relative_to(first.resolve()) and not first.is_dir():
            raise InputError(f"{second} lies inside the output {first}: make that folder first")


class Draft:
    """A new file or folder that gets its name only when it is complete.

    Use it as a context manager, and write at `path`, which lies in a hidden temporary folder. When
    the block ends, that is moved to `output`. After an error or Ctrl-C it is deleted instead.

    Attributes:
        open_files: Whatever is entered here is closed before the move.
    """

    def __init__(self, output: Path, is_file: bool = False) -> None:
        require_unused(output, is_file)
        self.output = output
        self.open_files = ExitStack()
        self._scratch: Path | None = None

    @cached_property
    def path(self) -> Path:
        """Where to write. The temporary folder is created on first use."""
        # An existing output folder may be a mount point, or the only place that can be written.
        home = self.output if self.output.is_dir() else self.output.parent
        home.mkdir(parents=True, exist_ok=True)
        self._scratch = Path(tempfile.mkdtemp(prefix=".unfinished.", dir=home))
        return self._scratch / self.output.resolve().name

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield `path`, and turn a failed write into an InputError that names the output."""
        try:
            yield self.path
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{self.output}: cannot be written: {cause}") from None

    def close(self) -> None:
        """Finish the output and give it its name."""
        if self._scratch is None:
            return
        try:
            with self.writing():
                self.open_files.close()
        except BaseException:
            self.discard()
            raise
        if self.output.is_dir() and self.output.samefile(self._scratch.parent):
            # The output is an empty folder that already existed, so we fill it.
            moves = {each: self.output / each.name for each in self.path.iterdir()}
        else:
            moves = {self.path: self.output}
        if any(target.exists() for target in moves.values()):
            raise InputError(f"{self.output} exists; the new one is kept as {self.path}")
        for source, target in moves.items():
            source.rename(target)
        self.discard()

    def discard(self) -> None:
        """Delete whatever is still in the temporary folder."""
        with suppress(Exception):  # the error that led here is the one to report
            self.open_files.close()
        if self._scratch:
            shutil.rmtree(self._scratch)
            self._scratch = None

    def __enter__(self: DraftT) -> DraftT:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            self.discard()
        else:
            self.close()


@contextmanager
def new_output(output: Path, is_file: bool = False) -> Iterator[Path]:
    """Yield a path at which to create a file or folder. It becomes `output` when the block ends."""
    with Draft(output, is_file) as draft, draft.writing() as path:
        yield path
