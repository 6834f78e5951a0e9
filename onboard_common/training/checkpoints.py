"""Where an interrupted run leaves what the same command picks up again."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from onboard_common.progress import note


@contextmanager
def checkpoint_folder(output: Path, job: Iterable[object]) -> Iterator[Path]:
    """A hidden folder beside `output`, named after the job and removed once it succeeds.

    `job` lists all that the result depends on, so that changed data never resumes a stale run.
    """
    digest = hashlib.sha256()
    for part in job:
        digest.update(repr(part).encode())
    output = output.resolve()
    folder = output.with_name(f".{output.name}.checkpoints-{digest.hexdigest()[:12]}")
    if folder.exists():
        note(f"resuming from {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    except BaseException:
        if any(folder.iterdir()):
            note(f"the same command resumes from {folder}")
        else:
            folder.rmdir()
        raise
    shutil.rmtree(folder)
