"""The tree of classifiers. Each node's classifier picks one of its children, down to a label.

The probability of a label is the product of the probabilities along its path from the root.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Annotated

from pydantic import Field

from onboard_common.models.folder import FileName
from onboard_common.settings import Record

NONE = "none"
POSES = ("turning_horizontally", "turning_vertically", "free_swim")
NEGLIGIBLE = 0.02  # a branch that is less likely than this is not worth running its classifier


class Tree(Record):
    """One node. Each of its children is another node or a label."""

    name: FileName
    children: Annotated[tuple["Tree | str", ...], Field(min_length=2)]

    @property
    def labels(self) -> list[str]:
        """All the labels below this node, from left to right."""
        return [label for child in self.children for label in labels_under(child)]

    def nodes(self) -> Iterator["Tree"]:
        """Yield this node and all those below it, each before its children."""
        yield self
        for child in self.children:
            if isinstance(child, Tree):
                yield from child.nodes()

    def branch_of(self, label: str) -> int | None:
        """Return the index of the child that leads to a label, or None if none does."""
        return next(
            (index for index, child in enumerate(self.children) if label in labels_under(child)),
            None,
        )

    def descend(
        self, branches: Callable[["Tree"], Sequence[float]]
    ) -> tuple[str, dict[str, float]]:
        """Follow the likeliest branch of each node. Return its label, and each label's probability.

        `branches` runs a node's classifier and returns the probabilities of its children. It is not
        called for an unlikely node off the chosen path, whose labels share its probability evenly.
        """
        probabilities: dict[str, float] = {}

        def visit(place: Tree | str, probability: float, is_chosen: bool) -> str:
            if isinstance(place, str) or (not is_chosen and probability < NEGLIGIBLE):
                labels = labels_under(place)
                probabilities.update(dict.fromkeys(labels, probability / len(labels)))
                return labels[0]
            shares = branches(place)
            best = shares.index(max(shares))
            labels = [
                visit(child, probability * shares[index], is_chosen and index == best)
                for index, child in enumerate(place.children)
            ]
            return labels[best]

        return visit(self, 1.0, True), probabilities

    def longest_path(self) -> list["Tree"]:
        """Return the nodes on the longest way from this one to a label."""
        below = (child.longest_path() for child in self.children if isinstance(child, Tree))
        return [self, *max(below, key=len, default=[])]

    def pruned(self, labels: Collection[str]) -> "Tree | str | None":
        """Return the tree with only these labels. A node left with one child is replaced by it."""
        kept = [
            child.pruned(labels) if isinstance(child, Tree) else child if child in labels else None
            for child in self.children
        ]
        children = [child for child in kept if child is not None]
        return node(self.name, *children) if len(children) > 1 else next(iter(children), None)

    def __str__(self) -> str:
        return f"({' | '.join(map(str, self.children))})"


def labels_under(child: Tree | str) -> list[str]:
    """Return the labels below a node, or the label itself."""
    return child.labels if isinstance(child, Tree) else [child]


def node(name: str, *children: Tree | str) -> Tree:
    """Return a node, written briefly so that a whole tree fits on a page."""
    return Tree(name=name, children=children)


# The paper describes its branches by hand shape; the leaves are our reading of CADDY's images.
PAPER_TREE = node(
    "RootNet",
    NONE,
    node("PNet11", *POSES),
    node(
        "GNet10",
        node(
            "GNet20",
            node("GNet30", "num_delimiter", "up"),
            node("GNet31", "here", "backwards"),
            node("GNet32", "start_comm", "end_comm"),
        ),
        node(
            "GNet21",
            "down",
            node("GNet33", "four", "five"),
            node("GNet34", "three", "photo"),
            node("GNet35", "two", "one"),
        ),
        "carry",
        "mosaic",
        "boat",
    ),
)

# The signs of scuba divers, grouped by hand shape as the paper groups CADDIAN's.
SCUBA_TREE = node(
    "RootNet",
    NONE,
    node(
        "SignNet",
        node("ClosedNet", "fist", node("ThumbNet", "up", "down")),
        node("FewNet", "one", "two"),
        node("ManyNet", "ok", "three", "four", "five"),
    ),
)
