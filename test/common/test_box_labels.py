"""Reading YOLO and COCO exports as the labelling tools write them."""

import contextlib
import json
import unicodedata
from urllib.parse import quote, quote_plus

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from onboard_common.errors import InputError
from onboard_common.images.recording import save_picture
from onboard_common.training.box_labels import read_box_labels

CLASSES = {"robot": ["robot", "nao"], "ball": ["ball"], "goal_post": ["goal_post"]}
YOLO = "0 0.5 0.5 0.1 0.1\n1 0.3 0.4 0.2 0.4\n"


def coco(name, number=int):
    return json.dumps(
        {
            "categories": [{"id": number(1), "name": "ball"}, {"id": 2, "name": "Robots"}],
            "images": [{"id": 7, "file_name": name, "width": number(200), "height": number(100)}],
            "annotations": [
                {"image_id": 7, "category_id": 1, "bbox": [0, 0, 9, 9]},
                {
                    "image_id": number(7),
                    "category_id": number(2),
                    "bbox": [*map(number, [40, 20, 40, 40])],
                    "iscrowd": number(0),
                },
            ],
        }
    )


EXPORTS = {
    "roboflow yolo": {
        "data.yaml": "train: ../train/images\nnames: ['ball', 'robot']",
        "train/images/a_jpg.rf.1f.jpg": "",
        "train/labels/a_jpg.rf.1f.txt": YOLO,
        "valid/images/b.jpg": "",
    },
    "roboflow polygons": {
        "data.yaml": "names: [ball, robot]",
        "train/images/a.jpg": "",
        "train/labels/a.txt": "1 0.2 0.2 0.4 0.3 0.3 0.6",
    },
    "cvat yolo 1.1": {
        "obj.names": "\ufeffball\r\nrobot\r\n",
        "obj_train_data/a.PNG": "",
        "obj_train_data/a.txt": YOLO,
    },
    "cvat ultralytics": {
        "data.yaml": "names:\n  0: ball\n  1: nao",
        "images/Train/a.png": "",
        "labels/Train/a.txt": YOLO,
    },
    "roboflow coco": {
        "train/_annotations.coco.json": coco("a.jpg"),
        "train/a.jpg": "",
        "valid/_annotations.coco.json": coco("b.jpg"),
    },
    "coco with strings": {"annotations.json": coco("a.png", str), "a.png": ""},
    "coco with floats, by another name": {"train.json": coco("/c/a.png", float), "train/a.png": ""},
    "pose": {
        "data.yaml": "names: [ball, robot]\nkpt_shape: [2, 2]",
        "a.jpg": "",
        "a.txt": "1 0.3 0.4 0.2 0.4 0.3 0.3 0.3 0.5",
    },
    "pose with visibility": {
        "robots.yaml": "names: [ball, robot]\nkpt_shape: [1, 3]",
        "a.jpg": "",
        "a.txt": "1 0.3 0.4 0.2 0.4 0.3 0.3 2",
    },
    "label studio coco": {
        "result.json": coco("../../label-studio/files/images/1a2b3c4d__a.jpg"),
        "images/1a2b3c4d__a.jpg": "",
    },
    "label studio yolo": {
        "classes.txt": "ball\nrobot\n",
        "notes.json": '{"categories": []}',
        "images/1a2b3c4d-a.jpg": "",
        "labels/1a2b3c4d-a.txt": YOLO,
    },
    "cvat coco": {"annotations/instances_default.json": coco("a.png"), "images/default/a.png": ""},
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")
    return root


@pytest.mark.parametrize("export", EXPORTS)
def test_each_export_gives_the_same_robot(export, tmp_path):
    (image,) = read_box_labels(write(tmp_path, EXPORTS[export]), "train", CLASSES)
    np.testing.assert_allclose(image.boxes["robot"], [[0.2, 0.2, 0.4, 0.6]], atol=1e-6)
    assert image.boxes.keys() == {"robot", "ball"}


def write_split_export(root, splits, lists=()):
    pictures = ("lab/images/a", "hall/images/b", "match/images/c", "spare/images/d")
    files = {f"{name}.jpg": "" for name in pictures}
    files |= {f"{name.replace('images', 'labels')}.txt": YOLO for name in pictures}
    return write(root, files | {"data.yaml": f"names: [ball, robot]\n{splits}"} | dict(lists))


def stems(data, split):
    return "".join(image.path.stem for image in read_box_labels(data, split, CLASSES))


LISTS = {
    "lists/one.txt": "./lab/images/a.jpg\r\nC:\\data\\hall\\images\\b.jpg\r\n\r\n",
    "two.txt": "\ufeff/content/set/match/images/c.jpg",
}


@pytest.mark.parametrize(
    ("splits", "lists"),
    [
        ("train: [lab/images, hall]\nval: match/images\ntest: gone/images", {}),
        ("train: [../lab/images, ../hall/images]\nvalid: ../match/images\ntest:", {}),
        ("path: /elsewhere/set\ntrain: lists/one.txt\nval: [two.txt]", LISTS),
        ("path: ~\ntrain: [lab, hall]\nval: match\ntest: null\nkpt_shape: null", {}),
        ("path: lab\ntrain: [images, ../hall, ../match]\nval: ../match", {}),
        ("", {"train.txt": LISTS["lists/one.txt"], "valid.txt": LISTS["two.txt"]}),
    ],
)
def test_the_users_splits_hold(splits, lists, tmp_path):
    root = write_split_export(tmp_path, splits, lists)
    for data in (root, root / "data.yaml"):
        assert (stems(data, "train"), stems(data, "val")) == ("ab", "c")
    assert stems(root / "spare", "val") == "d"


@pytest.mark.parametrize(
    "val", ["val: empty", "val: lab", "val: gone", "val: none.txt", "val:", ""]
)
def test_training_images_are_never_scored_for_want_of_others(val, tmp_path):
    root = write_split_export(tmp_path, f"train: lab\n{val}", {"none.txt": "", "empty/.keep": ""})
    assert stems(root, "train") == "a"
    with pytest.raises(InputError, match=r"empty|gone is missing"):
        stems(root, "val")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"data.yaml": "names: [ball, player]", "a.jpg": "", "a.txt": YOLO}, "--robot-class"),
        ({"data.yaml": "names: [ball, robot]", "a.jpg": ""}, "no label files"),
        (
            {"data.yaml": "names: [ball, robot]", "a.jpg": "", "a.txt": "1 320 240 50 90"},
            "a.txt, line 1",
        ),
        (
            {"data.yaml": "names: [ball, robot]", "val/a.jpg": "", "val/a.txt": YOLO},
            "no train split",
        ),
        ({"data.yaml": "names: [robot]\ntrain: a\ntrain: b"}, "line 3: train: given twice"),
        ({"annotations.json": coco("gone.png")}, "gone.png is missing"),
    ],
)
def test_bad_data_names_its_cause(files, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read_box_labels(write(tmp_path, files), "train", CLASSES)


@given(
    st.lists(
        st.lists(st.sampled_from(["1", "0", "0.5", "0.2", "1.4", "nan", "-0.1", "x"]), max_size=8),
        max_size=3,
    )
)
def test_any_label_file_gives_boxes_inside_the_image_or_an_error(tmp_path_factory, lines):
    files = {"a.jpg": "", "a.txt": "\n".join(map(" ".join, lines))}
    root = write(tmp_path_factory.getbasetemp() / "any_labels", files)
    with contextlib.suppress(InputError):
        boxes = read_box_labels(root, "val", {"robot": ["1"]})[0].boxes["robot"]
        assert ((boxes[:, :2] >= 0) & (boxes[:, :2] < boxes[:, 2:]) & (boxes[:, 2:] <= 1)).all()


def test_one_coco_file_is_split_by_its_images_folders(tmp_path):
    labels = json.loads(coco("train/a.jpg"))
    labels["images"].append({"id": 8, "file_name": "val/b.jpg", "width": 9, "height": 9})
    write(tmp_path, {"labels.json": json.dumps(labels), "train/a.jpg": "", "val/b.jpg": ""})
    assert (stems(tmp_path, "train"), stems(tmp_path, "val")) == ("a", "b")


def test_a_crowd_is_no_box_and_a_missing_size_is_the_pictures(tmp_path):
    labels = json.loads(coco("a.png"))
    del labels["images"][0]["width"]
    labels["annotations"][1]["iscrowd"] = 1
    labels["annotations"][0] |= {"iscrowd": 1, "attributes": {}}  # a mask of CVAT's
    save_picture(tmp_path / "a.png", np.zeros((100, 200, 3), np.uint8))
    write(tmp_path, {"val.json": json.dumps(labels)})
    (image,) = read_box_labels(tmp_path / "val.json", "val", CLASSES)
    np.testing.assert_allclose(image.crowds["robot"], [[0.2, 0.2, 0.4, 0.6]], atol=1e-6)
    assert (len(image.boxes["robot"]), len(image.boxes["ball"])) == (0, 1)
    with pytest.raises(InputError, match="no train split"):
        read_box_labels(tmp_path / "val.json", "train", CLASSES)


def write_renamed(root, spell, stems=("plain", "entraînement 1", "b.webp")):
    (root / "labels").mkdir()
    (root / "classes.txt").write_text("ball\nrobot\n")
    for stem in (*stems, "empty"):
        save_picture(root / "images" / f"{stem}.jpg", np.zeros((8, 8, 3), np.uint8))
    for stem in stems:
        (root / "labels" / f"{spell(stem)}.txt").write_text(YOLO)
    return {
        each.path.stem: len(each.boxes["robot"]) for each in read_box_labels(root, "train", CLASSES)
    }


@pytest.mark.parametrize(
    "spell",
    [
        quote,
        quote_plus,
        str.upper,
        "{}.jpg".format,
        lambda stem: stem.split(".")[0],
        lambda stem: unicodedata.normalize("NFD", stem).replace(" ", "_"),
    ],
)
def test_a_label_file_that_an_exporter_renamed_finds_its_picture(tmp_path, spell, capfd):
    found = write_renamed(tmp_path, spell)
    assert found == {"plain": 1, "entraînement 1": 1, "b.webp": 1, "empty": 0}
    assert not capfd.readouterr().err


def test_no_picture_is_background_while_a_label_file_matches_none(tmp_path, capfd):
    found = write_renamed(tmp_path, lambda stem: stem.split(".")[0], ("plain", "a.1", "a.2"))
    assert found == {"plain": 1}
    assert "1 label files match no picture" in capfd.readouterr().err


def read_coco_box(root, orientation=1, **entry):
    exif, content = Image.Exif(), json.loads(coco("a.jpg"))
    exif[0x0112] = orientation
    Image.new("RGB", (200, 100)).save(root / "a.jpg", exif=exif)
    content["annotations"][1] |= entry
    (root / "annotations.json").write_text(json.dumps(content))
    return read_box_labels(root, "train", CLASSES)[0].boxes["robot"][0]


def test_a_rotated_coco_box_is_turned_about_its_centre(tmp_path):
    box = read_coco_box(tmp_path, bbox=[90, 10, 20, 80], attributes={"rotation": 270.0})
    assert box == pytest.approx([0.3, 0.4, 0.7, 0.6])


def test_a_coco_box_may_be_drawn_from_its_far_corner(tmp_path):
    assert read_coco_box(tmp_path, bbox=[80, 60, -40, -40]) == pytest.approx([0.2, 0.2, 0.4, 0.6])


def test_coco_boxes_in_fractions_are_refused(tmp_path):
    content = json.loads(coco("a.jpg"))
    for entry in content["annotations"]:
        entry["bbox"] = [0.2, 0.2, 0.2, 0.4]
    write(tmp_path, {"annotations.json": json.dumps(content)})
    with pytest.raises(InputError, match="fractions"):
        read_box_labels(tmp_path, "train", CLASSES)


def test_a_class_number_with_no_name_is_reported(tmp_path, capfd):
    save_picture(tmp_path / "images/a.jpg", np.zeros((8, 8, 3), np.uint8))
    write(tmp_path, {"classes.txt": "robot\n", "labels/a.txt": "1 0.5 0.5 0.2 0.2\n"})
    read_box_labels(tmp_path, "train", CLASSES)
    assert "class 1, which it does not name" in capfd.readouterr().err


def test_boxes_for_the_stored_size_of_a_turned_picture_are_refused(tmp_path):
    with pytest.raises(InputError, match="EXIF"):
        read_coco_box(tmp_path, orientation=6)
