import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dare_ros.caddian.language import load_language
from dare_ros.signs.tree import PAPER_TREE, POSES
from dare_ros.training.data.tree_file import read_tree
from dare_ros.training.whole_frame.auto_tree import soft_confusion, tree_from_confusion
from onboard_common.errors import InputError


def test_the_papers_tree():
    assert len(list(PAPER_TREE.nodes())) == 11
    assert sorted(PAPER_TREE.labels) == sorted({*load_language().signs, *POSES, "none"})
    assert str(PAPER_TREE.pruned({"up", "one", "two", "boat"})) == "(up | (two | one) | boat)"


@given(st.sets(st.sampled_from(PAPER_TREE.labels), min_size=2))
def test_pruning_keeps_just_the_labels_asked_for(labels):
    assert sorted(PAPER_TREE.pruned(labels).labels) == sorted(labels)


def test_classes_that_look_alike_share_a_node():
    random = np.random.default_rng(0)
    centres = np.repeat(random.normal(0, 3, (3, 30)), 2, 0) + random.normal(0, 0.2, (6, 30))
    classes = np.repeat(np.arange(7), 20)
    features = np.vstack([centres, np.zeros(30)])[classes] + random.normal(0, 1, (140, 30))
    tree = tree_from_confusion(soft_confusion(features, classes), [*"abcdef", "none"])
    assert str(tree) == "(none | ((a | b) | (c | d) | (e | f)))"


@pytest.mark.parametrize(
    "text",
    [
        "[no, [01, Up]]",
        "- no\n- hands:\n  - 01\n  - up\n",
        "\ufeffRoot:\r\n  a: 'no'\r\n  root: [01, up]  # note\r\n",
    ],
)
def test_a_written_tree_keeps_labels_as_typed(text, tmp_path):
    (tmp_path / "tree.yaml").write_text(text, "utf-8")
    tree = read_tree(tmp_path / "tree.yaml", ["no", "01", "up"])
    assert str(tree) == "(no | (01 | up))"
    assert len({node.name.lower() for node in tree.nodes()}) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- a\n- hands:\n  - b\n  - A", "line 4: hands: A is in the tree twice"),
        ("[a, bb]", "lacks b .it has bb"),
        ("[a, b", "line 1: expected ',' or"),
        ("", "expected a list"),
        ("&x [*x]", "nested too deeply"),
        ("[" * 21 + "a, b" + "]" * 21, "levels"),
    ],
)
def test_a_bad_tree_names_its_cause(text, cause, tmp_path):
    (tmp_path / "tree.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_tree(tmp_path / "tree.yaml", ["a", "b"])


@given(
    st.lists(
        st.sampled_from(["[", "]", "a", "b", "c", ", ", ": ", "\n", "- ", " ", "&x ", "*x"]),
        max_size=14,
    )
)
def test_any_text_gives_a_whole_tree_or_an_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "tree.yaml"
    path.write_text("".join(pieces))
    with contextlib.suppress(InputError):
        labels = read_tree(path, ["a", "b"]).labels
        assert labels.count("a") == labels.count("b") == 1
