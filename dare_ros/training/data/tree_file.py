"""A tree written in YAML: lists of labels, which may be nested and named."""

import re
from collections.abc import Collection
from pathlib import Path

import yaml

from dare_ros.signs.tree import Tree, node
from dare_ros.training.data.samples import label_key
from onboard_common.errors import InputError

MAX_BYTES = 2**16
MAX_DEPTH = 20
MAX_NODES = 1000


class _Reader:
    """Works on YAML's nodes, so that labels such as `no` and `01` stay as they were typed."""

    def __init__(self, path: Path, labels: Collection[str]) -> None:
        self._path = path
        self._spellings = {label_key(label): label for label in labels}
        self._labels: set[str] = set()
        self._names: set[str] = set()
        self._visited = 0

    def read(self, entry: yaml.Node, name: str = "", depth: int = 0) -> Tree | str:
        place = f"{self._path}, line {entry.start_mark.line + 1}"
        self._visited += 1
        if depth > MAX_DEPTH or self._visited > MAX_NODES:
            raise InputError(
                f"{place}: a tree has at most {MAX_DEPTH} levels and {MAX_NODES} entries"
            )
        if isinstance(entry, yaml.ScalarNode):
            key = label_key(entry.value)
            if not key:
                raise InputError(f"{place}: expected a label or a list")
            if key in self._labels:
                raise InputError(f"{place}: {entry.value} is in the tree twice")
            self._labels.add(key)
            return self._spellings.get(key, str(entry.value))
        if isinstance(entry, yaml.MappingNode):
            children = [self.read(value, str(key.value), depth + 1) for key, value in entry.value]
        else:
            children = [self.read(item, "", depth + 1) for item in entry.value]
        if not children:
            raise InputError(f"{place}: an empty list")
        return children[0] if len(children) == 1 else node(self._free_name(name), *children)

    def _free_name(self, name: str) -> str:
        """Each node's head is a file, on systems that may ignore case."""
        name = re.sub(r"\W", "_", name, flags=re.ASCII)[:60] or "node"
        names = (f"{name}{number or ''}" for number in range(MAX_NODES + 1))
        name = next(each for each in names if each.lower() not in self._names)
        self._names.add(name.lower())
        return name


def read_tree(path: Path, labels: Collection[str]) -> Tree:
    """Every one of `labels` must be in the file. It may hold others too."""
    if not path.is_file():
        raise InputError(f"--tree {path}: use paper, flat, auto or a YAML file that exists")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES >> 10} kB")
    try:
        document = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from None
    tree = _Reader(path, labels).read(document) if document else None
    if not isinstance(tree, Tree):
        raise InputError(f"{path}: expected a list of labels and of further lists")
    if missing := [label for label in labels if label not in tree.labels]:
        unused = [label for label in tree.labels if label not in labels]
        hint = f" (it has {', '.join(unused)}, which the data lacks)" if unused else ""
        raise InputError(f"{path}: the tree lacks {', '.join(missing)}{hint}")
    return tree
