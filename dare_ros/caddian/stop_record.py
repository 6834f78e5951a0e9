"""Keep a stop in force across a restart of caddian_node.

While a stop is in force, a small file names the sources of the frames: the ids that the middleware
gave to the publishers of diver/action. A new process that hears one of the same sources is in the
same run, and takes the stop over. A later run has new ids, so it never inherits an old stop, and a
replayed bag always gives the same result.
"""

import hashlib
import os
from collections.abc import Set
from pathlib import Path

NAME_LENGTH = 16  # hexadecimal digits


def record_path(node_name: str) -> Path:
    """Return the file for a node's fully qualified name, in ROS's own folder."""
    home = os.environ.get("ROS_HOME") or "~/.ros"
    identity = f"{os.environ.get('ROS_DOMAIN_ID', '')} {node_name}"
    name = hashlib.sha256(identity.encode()).hexdigest()[:NAME_LENGTH]
    return Path(os.path.expanduser(home), "onboard_vision", f"stop_{name}.txt")


class StopRecord:
    """The file. `sources` is empty unless it records a stop."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.problem: str | None = None  # why the file could not be changed
        try:
            self.sources = frozenset(path.read_text(errors="replace").split())
        except OSError:
            self.sources = frozenset()

    def save(self, sources: Set[str]) -> None:
        """Record a stop under these sources, or that there is none if they are empty."""
        if sources == self.sources:
            return
        self.sources = frozenset(sources)
        try:
            self._write()
        except OSError as error:
            self.problem = (
                f"a restart would forget a stop: cannot write {self._path}: {error.strerror}"
            )
        else:
            self.problem = None

    def _write(self) -> None:
        if not self.sources:
            self._path.unlink(missing_ok=True)
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        draft = self._path.with_suffix(".part")
        draft.write_text("\n".join(sorted(self.sources)))
        draft.replace(self._path)
