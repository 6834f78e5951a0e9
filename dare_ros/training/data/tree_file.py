"""A tree written in YAML: lists of labels, which may be nested and named."""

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


def read_tree(path: Path, labels: Collection[str]) -> Tree:
    """Every one of `labels` must be in the file. It may hold others too."""
    if not path.is_file():
        raise InputError(f"--tree {path}: use paper, flat, auto or a YAML file that exists")
    file, spellings = YamlFile(path), {label_key(label): label for label in labels}
    leaves: set[str] = set()
    names: set[str] = set()  # in lower case: each node's head is a file, and systems may ignore it

    def read(entry: Any, place: Place) -> Tree | str:
        if len(place) > MAX_DEPTH or len(leaves) >= MAX_LABELS:
            raise file.error(place, f"more than {MAX_DEPTH} levels or {MAX_LABELS} labels")
        if not entry:
            raise file.error(place, "expected a list of labels, or a label")
        if isinstance(entry, str):
            if (key := label_key(entry)) in leaves:
                raise file.error(place, f"{entry} is in the tree twice")
            leaves.add(key)
            return spellings.get(key, entry)
        pairs = entry.items() if isinstance(entry, dict) else enumerate(entry)
        children = [read(child, (*place, step)) for step, child in pairs]
        if len(children) == 1:
            return children[0]
        given = place[-1] if place and isinstance(place[-1], str) else ""
        stem = re.sub(r"\W", "_", given, flags=re.ASCII)[:60] or "node"
        numbered = (f"{stem}{number or ''}" for number in count())
        name = next(each for each in numbered if each.lower() not in names)
        names.add(name.lower())
        return node(name, *children)

    tree = read(file.content, ())
    if not isinstance(tree, Tree):
        raise InputError(f"{path}: expected a list of labels and of further lists")
    if missing := [label for label in labels if label not in tree.labels]:
        unused = [label for label in tree.labels if label not in labels]
        hint = f" (it has {', '.join(unused)}, which the data lacks)" if unused else ""
        raise InputError(f"{path}: the tree lacks {', '.join(missing)}{hint}")
    return tree
