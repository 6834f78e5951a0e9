"""Reading, splitting and augmenting the NAO's training data."""

from pathlib import Path

import numpy as np
import pytest
from support import write_drawn_robots

from nao_detector_ros.detection.classes import BALL, JERSEYS, ROBOT, UNKNOWN
from nao_detector_ros.simulation.sprite import Part, Sprite
from nao_detector_ros.training.data.datasets import as_class_name, read_dataset
from nao_detector_ros.training.data.robot_colours import colour_robot
from nao_detector_ros.training.data.splits import hold_back, hold_back_for_fine_tuning
from nao_detector_ros.training.data.views import MatchViews
from onboard_common.detection.detections import Detections
from onboard_common.errors import InputError
from onboard_common.training.detection.labels import (
    WHOLE_IMAGE,
    LabelledFrame,
    as_objects,
    ignored_boxes,
)

ONE_ROBOT = as_objects(np.float32([[0.4, 0.25, 0.55, 0.75]]), ROBOT)


def frames_named(names):
    return [LabelledFrame(Path(name), ONE_ROBOT) for name in names]


def test_held_back_frames_are_whole_blocks():
    frames = frames_named(f"lab_{number}.jpg" for number in range(100, 900))
    training, held = hold_back(frames[::-1])
    numbers = [int(frame.path.stem[4:]) for frame in held]
    assert numbers == [*range(300, 340), *range(700, 740)]
    assert len(training) == 720
    assert hold_back(frames[:80]) == (frames[:80], [])


@pytest.mark.parametrize(
    "pattern",
    [
        "game_{number:06}.jpg",
        "game_2027_{number}.jpg",
        "{hash:08x}-game_{number:06}.jpg",
        "game_{number:06}_jpg.rf.{hash:x}.jpg",
    ],
    ids=["draft", "year in the name", "Label Studio", "Roboflow"],
)
def test_a_small_fine_tune_holds_back_the_end_of_the_recording(pattern):
    hashes = np.random.default_rng(0).integers(2**32, size=35)
    names = [pattern.format(number=40 * index, hash=hashes[index]) for index in range(35)]
    training, held = hold_back_for_fine_tuning(frames_named(sorted(names)))
    assert [frame.path.name for frame in held] == names[28:]
    assert len(training) == 28


def test_boxes_of_a_class_that_is_not_read_are_counted(tmp_path):
    data = write_drawn_robots(tmp_path, 2)
    (data / "data.yaml").write_text("names: [ball, robot, Penalty Spots]\n")
    with (data / "train/labels/f0000.txt").open("a") as labels:
        labels.write("2 0.5 0.5 0.1 0.1\n2 0.2 0.5 0.1 0.1\n")
    assert read_dataset(data, "train").other_classes == {"Penalty Spots": 2}
    dataset = read_dataset(data, "train", labels=[as_class_name("Penalty spot")])
    assert not dataset.other_classes
    assert len(dataset.frames[0].objects.of_class(3)) == 2
    with pytest.raises(InputError, match="cannot name a class"):
        as_class_name("3 <b>")


def test_a_view_labels_feet_as_cut_off_only_if_it_does_not_show_them():
    images = np.zeros((1, 480, 640, 3), np.uint8)
    images[0, 120:360, 256:352] = 100
    images[0, 350:360, 256:352] = 255  # the feet
    objects = Detections.concatenate([ONE_ROBOT, as_objects(WHOLE_IMAGE, BALL, ignored=True)])
    views = MatchViews(images, [LabelledFrame(Path("a"), objects)], np.ones(1))
    random, labels = np.random.default_rng(0), []
    for _ in range(150):
        scene = views.make(random, 160, 120)
        robots = scene.objects.of_class(ROBOT)
        if len(ignored_boxes(scene.objects, BALL)) > 1 or len(robots) != 1:
            continue  # a mosaic of two views
        assert ignored_boxes(scene.objects, BALL).tolist() == [[0, 0, 160, 120]]
        (label,) = robots.data["feet_cut_off"]
        if label != UNKNOWN and not robots.data["ignored"][0]:
            assert (scene.pixels.max() > 180) == (label == 0)
            labels.append(label)
    assert min(labels.count(0), labels.count(1)) >= 5


def test_a_coloured_render_wears_the_jersey_that_it_is_labelled_with():
    parts = np.pad(np.full((40, 40), Part.JERSEY, np.uint8), 8, constant_values=Part.SHELL)
    sprite = Sprite(np.full((56, 56, 3), 200, np.uint8), parts, 0.2, "lying")
    random = np.random.default_rng(0)
    robots = [colour_robot(sprite, random) for _ in range(60)]
    assert all(robot.fallen for robot in robots)
    red = [robot.cutout for robot in robots if robot.jersey == JERSEYS.index("red")]
    assert {np.median(cutout[8:48, 8:48, :3], (0, 1)).argmax() for cutout in red} == {2}
