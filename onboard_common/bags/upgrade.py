"""Copy a bag, with our messages migrated to today's definitions and all else as it was recorded."""

from contextlib import closing
from pathlib import Path

from onboard_common.bags.file_copies import begin_copy, upgrade_metadata
from onboard_common.bags.formats.records import DamageError, Topic, decompress_message, zstd
from onboard_common.bags.formats.storage import METADATA_NAME, StorageFile, plain_name
from onboard_common.bags.migration import is_own, migrate
from onboard_common.bags.reader import Bag
from onboard_common.errors import BadFrameError, InputError
from onboard_common.outputs import new_output
from onboard_common.progress import warn


def upgrade_bag(path: Path, output: Path) -> None:
    """Write an upgraded copy of the bag at `path`.

    `output` is a folder, or a single file of the same format if the bag has only one file.
    """
    is_single_file = output.suffix in (".mcap", ".db3") or path.is_file()
    with closing(Bag(path)) as bag:
        _check_output(bag, output, is_single_file)
        with new_output(output, is_single_file) as draft:
            if is_single_file:
                _upgrade_file(bag.files[0], draft)
            else:
                _upgrade_folder(bag, draft)


def _check_output(bag: Bag, output: Path, is_single_file: bool) -> None:
    suffix = Path(plain_name(bag.files[0].path)).suffix
    if suffix == ".bag":
        raise InputError(f"{bag.path}: a ROS 1 bag holds none of our messages")
    if is_single_file and (len(bag.files) > 1 or output.suffix != suffix):
        wanted = "folder" if bag.path.is_dir() else f"{suffix} file"
        raise InputError(f"{output}: name a {wanted}")


def _upgrade_folder(bag: Bag, target: Path) -> None:
    target.mkdir()
    for file in bag.files:
        _upgrade_file(file, target / plain_name(file.path))
    if (metadata := bag.path / METADATA_NAME).is_file():
        text = upgrade_metadata(metadata.read_text("utf-8", "replace"))
        (target / METADATA_NAME).write_text(text, "utf-8")


def _upgrade_file(file: StorageFile, target: Path) -> None:
    """Copy every message that the reader can read, whatever the file's format."""
    with begin_copy(file, target) as messages:
        try:
            for message in messages:
                message.write(_upgrade_message(message.topic, message.data))
        except DamageError as error:
            warn(f"{file.path}: {error}; copied every message that can be read")


def _upgrade_message(topic: Topic, data: bytes) -> bytes:
    """Migrate one of our messages, and compress it again if it was compressed."""
    if not is_own(topic):
        return data
    plain = decompress_message(data)
    try:
        migrated = migrate(topic, plain)
    except BadFrameError as error:
        warn(f"{error}; it is copied as it is")
        return data
    return migrated if plain is data else zstd.compress(migrated)
