"""Training data with hand boxes: YOLO and COCO exports, and YOLO files in class folders."""

import json
import shutil

import numpy as np
import pytest

from dare_ros.training.data.layouts import read_files
from onboard_common.errors import InputError
from onboard_common.images.recording import save_picture

NAMES = ["1", "0", "Start comm", "diver", "hand"]  # a name need not be its class's number
BOX = (20, 10, 60, 30)
YOLO_BOX = "0.4 0.4 0.4 0.4"  # the same box as YOLO writes it
# The class numbers of each picture's boxes, and the label that the picture should get.
PICTURES = {"a": [0, 3, 4], "b": [1], "c": [2, 2], "rest": [3, 4], "empty": [], "both": [0, 1]}
LABELS = {"a": "1", "b": "0", "c": "Start comm", "rest": "none", "empty": "none"}


def write_picture(path):
    save_picture(path, np.zeros((50, 100, 3), np.uint8))


def write_yolo(root, splits):
    for split in splits:
        (root / split / "labels").mkdir(parents=True)
        for name, kinds in PICTURES.items():
            write_picture(root / split / "images" / f"{name}.png")
            rows = "".join(f"{kind} {YOLO_BOX}\n" for kind in kinds)
            (root / split / "labels" / f"{name}.txt").write_text(rows)
    # As Roboflow does, whether or not it wrote that split.
    declared = "test: ../test/images\n" * ("train" in splits)
    (root / "data.yaml").write_text(f"{declared}names: {NAMES}\n")


def write_coco(root, splits, pictures=PICTURES):
    for split in splits:
        for name in pictures:
            write_picture(root / split / f"{name}.png")
        coco = {
            "images": [{"id": name, "file_name": f"{name}.png"} for name in pictures],
            "categories": [{"id": kind, "name": name} for kind, name in enumerate(NAMES)],
            "annotations": [
                {"image_id": name, "category_id": kind, "bbox": [20, 10, 40, 20]}
                for name, kinds in pictures.items()
                for kind in kinds
            ],
        }
        (root / split / "_annotations.coco.json").write_text(json.dumps(coco))


def boxes(sample, view=0):
    return [tuple(map(round, box)) for box in sample.hands[view]]


@pytest.mark.parametrize("write", [write_yolo, write_coco])
@pytest.mark.parametrize("splits", [["train", "valid", "test"], ["train"], ["valid"], [""]])
def test_an_exports_classes_are_the_signs_and_its_splits_hold(tmp_path, write, splits, capsys):
    write(tmp_path, splits)
    samples = read_files(tmp_path)
    assert len(samples) == len(LABELS) * len(splits)
    for sample in samples:
        name = sample.left.name.rpartition("/")[2].removesuffix(".png")
        assert sample.label == LABELS[name]
        assert boxes(sample) == [BOX] * sum(kind < 3 for kind in PICTURES[name])
        parts = sample.left.name.removeprefix(str(tmp_path)).split("/")
        assert sample.is_test == ("valid" in parts or "test" in parts)
        assert sample.left.read().size == (100, 50)
    assert "both.png" in capsys.readouterr().err


def test_an_export_is_read_from_its_json_file_with_its_stereo_pairs(tmp_path):
    write_coco(tmp_path, [""], {"a_left": [0], "a_right": [0], "b_left": [1], "new/c": []})
    pair, single = sorted(
        read_files(tmp_path / "_annotations.coco.json"), key=lambda s: s.left.name
    )
    assert (boxes(pair), boxes(pair, 1), single.right) == ([BOX], [BOX], None)


def test_a_broken_label_in_the_test_split_is_named(tmp_path):
    write_yolo(tmp_path, ["train", "test"])
    (tmp_path / "test/labels/a.txt").write_text("0 20 10 60 30")
    with pytest.raises(InputError, match=r"test/labels/a\.txt, line 1"):
        read_files(tmp_path)


@pytest.mark.parametrize("form", ["yolo", "named yolo", "coco"])
def test_class_folders_take_the_boxes_of_hands(tmp_path, form):
    write_coco(tmp_path, [""], {"wave/a": [4, 3], "fist/a": [4], "fist/b": []})
    if form != "coco":
        (tmp_path / "_annotations.coco.json").unlink()
        for name in ("wave", "fist"):
            (tmp_path / name / "a.txt").write_text(f"0 {YOLO_BOX}")
    if form == "named yolo":
        (tmp_path / "classes.txt").write_text("Hand\n")
    found = [(sample.label, boxes(sample)) for sample in read_files(tmp_path)]
    assert found == [("fist", [BOX]), ("fist", []), ("wave", [BOX])]


def test_an_export_with_no_sign_or_in_a_zip_is_refused(tmp_path):
    write_coco(tmp_path / "hands", ["train"], {"a": [4]})
    with pytest.raises(InputError, match="no box names a sign"):
        read_files(tmp_path / "hands")
    write_yolo(tmp_path / "signs", ["train"])
    shutil.make_archive(tmp_path / "signs", "zip", tmp_path, "signs")
    with pytest.raises(InputError, match="unpack"):
        read_files(tmp_path / "signs.zip")
