"""Both diver nodes together, fed by the bag player."""

import csv
import shutil

import numpy as np
import pytest
from onboard_vision.msg import DiverAction, DiverCommand, DiverOrder, DiverStatus
from rclpy.qos import DurabilityPolicy, QoSProfile
from support import draw_pair, json_lines, run, write_stereo_bag

from dare_ros.signs.views import made_up_right_view
from onboard_common.images.frames import find_images, read_image
from onboard_common.images.scaling import resample

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def replay(ros, bag, model, count):
    """Play a bag of `count` pairs to both nodes, and return their actions and commands."""
    actions, commands = (
        ros.listen(DiverAction, "diver/action"),
        ros.listen(DiverCommand, "diver/command"),
    )
    statuses = ros.listen(DiverStatus, "diver/status", LATCHED)
    ros.start("dare_node", model=model, queue_depth=200)
    ros.start("caddian_node", confirm="false")
    ros.wait(lambda: statuses and ros.node.count_publishers(f"{ros.namespace}/diver/action"))
    ros.start("bag_player", bag=bag, feed="stereo", rate=3, wait=120)
    ros.wait(lambda: len(actions) == count and commands)
    ros.spin(0.5)
    return actions, commands


def test_a_bag_of_real_pairs_gives_one_command(data, ros):
    """This tests the wiring and not the accuracy, as the model is trained on the same pairs."""
    sample, model, nulls = data / "caddy/sample", ros.scratch / "model", ros.scratch / "nulls/none"
    nulls.mkdir(parents=True)
    photos = [path for path in find_images(data / "underwater") if int(path.stem) % 3][:20]
    for path in photos:
        shutil.copy(path, nulls)
    run(
        "dare", "train", sample, nulls.parent, "--preset", "paper", "--size", 128, "--output", model
    )
    with next(sample.glob("*.csv")).open() as file:
        rows = list(csv.DictReader(file))
    rest = [
        (view, made_up_right_view(view))
        for view in (resample(read_image(path).bgr(), (128, 128)) for path in photos)
    ]
    pairs = rest * 3
    for sign in ("start_comm", "up", "two", "num_delimiter", "end_comm"):
        held = [row for row in rows if row["label name"] == sign]
        pairs += [
            [read_image(sample / row[f"stereo {side}"][1:]).bgr() for side in ("left", "right")]
            for row in held
        ]
        pairs += rest[:3]
    pairs += rest
    _, commands = replay(ros, write_stereo_bag(ros.scratch / "bag", pairs), model, len(pairs))
    assert [
        [(order.action, list(order.numbers)) for order in each.orders] for each in commands
    ] == [[(DiverOrder.UP, [2])]]


def test_the_node_gives_what_the_command_gives(shape_model, ros):
    random = np.random.default_rng(5)
    labels = ["none"] * 60 + [*np.repeat(["start_comm", "boat", "end_comm", "none", "none"], 10)]
    bag = write_stereo_bag(ros.scratch / "bag", [draw_pair(label, random) for label in labels])
    actions, commands = replay(ros, bag, shape_model, len(labels))
    expected = json_lines(
        "dare",
        "classify",
        bag,
        "--model",
        shape_model,
        "--jsonl",
        "--output",
        ros.scratch / "dive.mp4",
    )
    assert [(each.label, each.accepted) for each in actions] == [
        (line["label"], line["accepted"]) for line in expected
    ]
    assert [each.score for each in actions] == pytest.approx([line["score"] for line in expected])
    assert not any(each.accepted for each in actions[:60])
    assert [(each.id, each.orders[0].action) for each in commands] == [(1, DiverOrder.BOAT)]
    assert (ros.scratch / "dive.mp4").stat().st_size
