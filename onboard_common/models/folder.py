"""Read and write model folders.

A model is a folder with network files and one `manifest.json` that describes them. Nothing is
pickled, so loading a model cannot run its author's code.
"""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import Field, JsonValue, ValidationError

from onboard_common.errors import InputError, first_problem
from onboard_common.settings import Probability, Record

MANIFEST_NAME = "manifest.json"

# A plain name, so that a manifest cannot point outside its folder.
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]


class Manifest(Record):
    """The fields that every manifest has. Each pipeline adds its own in a subclass.

    A subclass gives `pipeline` a default, which is its name. Its default `format_version` is the
    newest format that it can read.
    """

    format_version: int = 1
    pipeline: str
    threshold: Probability
    training_command: str = ""
    credits: list[str] = Field(default_factory=list)
    figures: dict[str, JsonValue] = Field(default_factory=dict)

    def files(self) -> set[str]:
        """Return the names of the model's files, other than the manifest."""
        raise NotImplementedError

    def save(self, folder: Path) -> None:
        (folder / MANIFEST_NAME).write_text(self.model_dump_json(indent=2) + "\n", "utf-8")


ManifestT = TypeVar("ManifestT", bound=Manifest)


def load_manifest(folder: Path, kind: type[ManifestT]) -> ManifestT:
    """Read a folder's manifest as `kind`, or raise an InputError that says what is wrong."""
    if not folder.is_dir():
        raise InputError(f"model {folder}: no such folder")
    try:
        fields = json.loads((folder / MANIFEST_NAME).read_bytes())
        version, pipeline = int(fields["format_version"]), fields["pipeline"]
    except OSError as error:
        raise InputError(f"model {folder}: {MANIFEST_NAME}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise InputError(f"model {folder}: {MANIFEST_NAME} is damaged ({error})") from None
    expected = kind.model_fields["pipeline"].default
    if pipeline != expected:
        raise InputError(f"model {folder}: it is for the {pipeline} pipeline, not for {expected}")
    if version > (newest := kind.model_fields["format_version"].default):
        raise InputError(
            f"model {folder}: its format {version} is newer than {newest}; upgrade onboard_vision"
        )
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"model {folder}: {MANIFEST_NAME}: {first_problem(error)}") from None


def _require_replaceable(output: Path, kind: type[Manifest], overwrite: bool) -> None:
    """Raise InputError unless `output` is unused, or is a model that may be overwritten."""
    if not output.exists() or (output.is_dir() and not any(output.iterdir())):
        return
    try:
        own = {MANIFEST_NAME, *load_manifest(output, kind).files()}
    except InputError:
        raise InputError(
            f"{output} exists and is not a model folder of this pipeline: choose another output"
        ) from None
    if others := [each.name for each in output.iterdir() if each.name not in own or each.is_dir()]:
        raise InputError(
            f"{output} holds {min(others)}, which is no part of its model: "
            "move that, or choose another output"
        )
    if not overwrite:
        raise InputError(f"{output} exists: choose another output or pass --overwrite")


@contextmanager
def new_folder(output: Path, kind: type[Manifest], overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch folder that becomes `output` only once the block has finished.

    With `overwrite`, an existing model of this `kind` is replaced. Any other folder is refused, so
    that a mistyped path cannot destroy data.
    """
    _require_replaceable(output, kind, overwrite)
    output = output.resolve()
    output.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{output.name}.", dir=output.parent))
    draft = scratch / "new"
    draft.mkdir()
    try:
        yield draft
    except BaseException:
        shutil.rmtree(scratch)
        raise
    try:  # training takes long, and the folder may have changed meanwhile
        _require_replaceable(output, kind, overwrite)
    except InputError as error:
        raise InputError(f"{error}; the new result is kept in {draft}") from None
    _move_into_place(draft, output, scratch / "old")
    shutil.rmtree(scratch)


def _move_into_place(draft: Path, output: Path, backup: Path) -> None:
    """Replace `output` with `draft`. Any old folder is first moved to `backup`."""
    try:
        if output.exists():
            output.rename(backup)
    except OSError:  # a mount point, such as a container's volume, cannot be moved
        for old in list(output.iterdir()):
            old.unlink()
        shutil.copytree(draft, output, dirs_exist_ok=True)
    else:
        draft.rename(output)
