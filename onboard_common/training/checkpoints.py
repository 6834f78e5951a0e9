"""The folder from which an interrupted training run resumes."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from onboard_common.progress import note


@contextmanager
def checkpoint_folder(output: Path, job: Iterable[object]) -> Iterator[Path]:
    """Yield a hidden folder beside `output` for checkpoints, and remove it once the run succeeds.

    `job` lists everything that the result depends on. The folder's name is a hash of that, so a run
    with other data or settings never resumes a stale checkpoint.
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
