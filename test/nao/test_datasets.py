import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nao_detector_ros.training.datasets import LabelledFrame, load_frames, no_boxes, read_yolo_boxes
from nao_detector_ros.training.splits import hold_back
from onboard_common.errors import InputError

YOLO = "0 0.5 0.5 0.1 0.1\n1 0.3 0.4 0.2 0.4\n"


def coco(name):
    return json.dumps(
        {
            "categories": [{"id": 1, "name": "ball"}, {"id": 2, "name": "Robot"}],
            "images": [{"id": 7, "file_name": name, "width": 200, "height": 100}],
            "annotations": [
                {"image_id": 7, "category_id": 1, "bbox": [0, 0, 9, 9]},
                {"image_id": 7, "category_id": 2, "bbox": [40, 20, 40, 40], "iscrowd": 0},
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
    "cvat coco": {"annotations/instances_default.json": coco("a.png"), "images/default/a.png": ""},
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8")
    return root


@pytest.mark.parametrize("export", EXPORTS)
def test_each_export_gives_the_same_robot(export, tmp_path):
    (frame,) = load_frames(write(tmp_path, EXPORTS[export]), "train")
    np.testing.assert_allclose(frame.robots, [[0.2, 0.2, 0.4, 0.6]], atol=1e-6)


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
        ({"annotations.json": coco("gone.png")}, "gone.png is missing"),
    ],
)
def test_bad_data_names_its_cause(files, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        load_frames(write(tmp_path, files), "train")


@given(
    st.lists(
        st.lists(st.sampled_from(["1", "0", "0.5", "0.2", "1.4", "nan", "-0.1", "x"]), max_size=8),
        max_size=3,
    )
)
def test_any_label_file_gives_boxes_inside_the_image_or_an_error(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "labels.txt"
    path.write_text("\n".join(map(" ".join, lines)))
    with contextlib.suppress(InputError):
        boxes = read_yolo_boxes(path, {1})
        assert ((boxes[:, :2] >= 0) & (boxes[:, :2] < boxes[:, 2:]) & (boxes[:, 2:] <= 1)).all()


def test_held_back_frames_are_whole_blocks():
    frames = [
        LabelledFrame(Path(f"lab_{number}.jpg"), no_boxes(), no_boxes())
        for number in range(100, 900)
    ]
    training, held = hold_back(frames[::-1])
    numbers = [int(frame.path.stem[4:]) for frame in held]
    assert numbers == [*range(300, 340), *range(700, 740)]
    assert len(training) == 720
