"""Training the diver detectors: on a team's own boxes, and from the start."""

import shutil

import cv2
import numpy as np
import pytest
from support import refusal, run

from dare_ros.divers.detector import CLASSES
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import model_folder
from dare_ros.simulation.dive import Dive
from dare_ros.training.divers.fine_tuning import read_split
from onboard_common.images.frames import Frame


def write_export(folder, count, name="Swimmer", is_boxed=True):
    """A chequered buoy stands for a diver whom no shipped model knows."""
    random = np.random.default_rng(0)
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True)
    (folder / "data.yaml").write_text(f"names: [{name}]\n")
    for number in range(count):
        picture, (x, y) = (
            np.full((240, 320, 3), (160, 130, 40), np.uint8),
            random.integers(50, 190, 2),
        )
        picture[y - 40 : y + 40, x - 40 : x + 40] = np.kron(
            np.indices((4, 4)).sum(0) % 2, np.full((20, 20), 255)
        )[..., None]
        cv2.imwrite(str(folder / f"images/{number}.png"), picture)
        line = f"0 {x / 320} {y / 240} 0.25 {1 / 3}\n"
        (folder / f"labels/{number}.txt").write_text(line * is_boxed)
    return folder


@pytest.mark.parametrize("start", ["default", "fast"])
def test_a_detector_learns_new_boxes_and_keeps_its_signs(tmp_path, start):
    data, output = write_export(tmp_path / "data", 16), tmp_path / "model"
    options = ("--from", start, "--effort", 0.15, "--output", output)
    printed = run("dare", "train-detector", data, *options).stdout
    rows = [line.split("|") for line in printed.splitlines() if "| diver" in line]
    before, after = (float(row[4]) for row in rows)
    assert "Trained on 12 frames" in printed
    assert after > max(before, 0.9) or before == after == 1
    tuned, original = Classifier(output), Classifier(model_folder(start))
    assert tuned.manifest.tree == original.manifest.tree
    pair = Dive(["two"]).scene_at(7).pair(np.random.default_rng(0))
    action = tuned.classify(*map(Frame, pair))
    assert (action.label, action.accepted) == ("two", True)


@pytest.mark.parametrize(
    ("export", "cause"),
    [({"count": 4}, "10 are needed"), ({"count": 12, "is_boxed": False}, "no diver is boxed")],
)
def test_data_that_cannot_train_is_named_and_writes_nothing(tmp_path, export, cause):
    data = write_export(tmp_path / "data", **export)
    assert cause in refusal("dare", "train-detector", data, "--output", tmp_path / "model")
    assert [each.name for each in tmp_path.iterdir()] == ["data"]


def test_a_class_that_is_named_but_never_boxed_counts_as_unlabelled(tmp_path):
    split = read_split(write_export(tmp_path / "data", 12, "buddy, hand"), diver_class="buddy")
    frame = split.training[0]
    assert [frame.is_labelled(CLASSES.index(name)) for name in ("diver", "hand")] == [True, False]


def test_both_detectors_rebuild_from_real_divers(data, tmp_path):
    for name in ("images", "labels"):
        (tmp_path / "divers/train" / name).mkdir(parents=True)
        for path in sorted((data / "divers/train" / name).iterdir())[::150]:
            shutil.copy(path, tmp_path / "divers/train" / name)
    shutil.copy(data / "divers/data.yaml", tmp_path / "divers")
    options = ("--effort", 0.0004, "--output", tmp_path / "models")
    run("dare", "rebuild-detectors", tmp_path / "divers", *options)
    for name in ("default", "fast"):
        rebuilt, shipped = (
            Classifier(each).manifest for each in (tmp_path / "models" / name, model_folder(name))
        )
        assert rebuilt.detector != shipped.detector
        assert (rebuilt.tree, rebuilt.threshold) == (shipped.tree, shipped.threshold)
