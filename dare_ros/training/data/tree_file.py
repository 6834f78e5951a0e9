"""Read a user's tree of classifiers from YAML: lists of labels, which may be nested and named.

An example is `[none, {one_hand: [[up, down], photo]}, [carry, boat]]`.
"""

import re
from collections.abc import Collection
from itertools import count
from pathlib import Path
from typing import Any

from dare_ros.signs.tree import Tree, node
from dare_ros.training.data.samples import label_key
from onboard_common.errors import InputError
from onboard_common.yaml_file import Place, YamlFile

MAX_DEPTH = 20
MAX_LABELS = 1000
MAX_NAME_LENGTH = 60  # characters of a node's name, which becomes part of a file name


def read_tree(path: Path, labels: Collection[str]) -> Tree:
    """Return the tree in a YAML file. It must hold all of `labels`, and may hold others too."""
    if not path.is_file():
        raise InputError(f"--tree {path}: use paper, flat, auto or a YAML file that exists")
    file = YamlFile(path)
    tree = _TreeParser(file, labels).parse(file.content, ())
    if not isinstance(tree, Tree):
        raise InputError(f"{path}: expected a list of labels and of further lists")
    if missing := [label for label in labels if label not in tree.labels]:
        unused = [label for label in tree.labels if label not in labels]
        hint = f" (it has {', '.join(unused)}, which the data lacks)" if unused else ""
        raise InputError(f"{path}: the tree lacks {', '.join(missing)}{hint}")
    return tree


class _TreeParser:
    """Turns nested YAML lists and mappings into a tree, with unique labels and node names."""

    def __init__(self, file: YamlFile, labels: Collection[str]) -> None:
        self._file = file
        self._spellings = {label_key(label): label for label in labels}
        self._used_labels: set[str] = set()
        self._used_names: set[str] = set()  # in lower case, since some file systems ignore case

    def parse(self, entry: Any, place: Place) -> Tree | str:
        """Return the label or the subtree that is written at that place in the file."""
        if len(place) > MAX_DEPTH or len(self._used_labels) >= MAX_LABELS:
            raise self._file.error(place, f"more than {MAX_DEPTH} levels or {MAX_LABELS} labels")
        if not entry:
            raise self._file.error(place, "expected a list of labels, or a label")
        if isinstance(entry, str):
            return self._leaf(entry, place)
        items = entry.items() if isinstance(entry, dict) else enumerate(entry)
        children = [self.parse(child, (*place, key)) for key, child in items]
        # A node with one child has nothing to decide.
        return children[0] if len(children) == 1 else node(self._new_name(place), *children)

    def _leaf(self, label: str, place: Place) -> str:
        """Return the label as the data spells it."""
        key = label_key(label)
        if key in self._used_labels:
            raise self._file.error(place, f"{label} is in the tree twice")
        self._used_labels.add(key)
        return self._spellings.get(key, label)

    def _new_name(self, place: Place) -> str:
        """Return an unused name that is safe in a file name, from the node's key if it has one."""
        key = place[-1] if place and isinstance(place[-1], str) else ""
        stem = re.sub(r"\W", "_", key, flags=re.ASCII)[:MAX_NAME_LENGTH] or "node"
        candidates = (f"{stem}{number or ''}" for number in count())
        name = next(each for each in candidates if each.lower() not in self._used_names)
        self._used_names.add(name.lower())
        return name
