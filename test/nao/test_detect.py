"""Test the shipped detectors on real frames, and the `detect` command on files."""

import json
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import StoragePlugin
from support import json_lines, refusal, run

from benchmarks.nao_accuracy import attribute_rows, degraded_aps
from nao_detector_ros.detection.classes import BALL, JERSEYS, ROBOT, UNKNOWN
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.simulation.match import Match
from nao_detector_ros.training.data.datasets import load_frames
from nao_detector_ros.training.evaluation.scoring import run_detector, summarise
from onboard_common.bags.writer import BagWriter, bgr_to_yuyv, make_image
from onboard_common.detection.boxes import box_iou
from onboard_common.images.frames import Frame, read_image
from onboard_common.images.recording import save_picture
from onboard_common.training.detection.labels import true_boxes

CARPET = np.full((120, 160, 3), (40, 130, 50), np.uint8)
FORMAT_1 = Path(__file__).parent / "format_1_model"


@pytest.mark.parametrize(
    ("model", "split", "iou", "least"),
    [
        (
            "default",
            "val",
            0.5,
            {"ap": 0.89, "precision": 0.91, "recall": 0.89, "ball_ap": 0.9, "goal_post_ap": 0.8},
        ),
        ("default", "val_loose", 0.3, {"ap": 0.96}),
        ("fast", "val", 0.5, {"ap": 0.8}),
        ("scanlines", "val", 0.5, {"ap": 0.6}),
    ],
)
def test_accuracy_on_real_frames(data, model, split, iou, least):
    detector = Detector(model)
    results = run_detector(detector, load_frames(data / "nao" / split, "val"))
    thresholds = [detector.manifest.threshold_of(label) for label in detector.manifest.labels]
    figures = summarise(results, thresholds, iou)
    assert all(figures[name] >= floor for name, floor in least.items()), figures


def test_a_model_of_format_1_gives_what_it_gave_when_released(data):
    results = run_detector(Detector(FORMAT_1), load_frames(data / "nao", "val"))
    figures = summarise(results, [0.56])
    assert [figures[name] for name in ("ap", "precision", "recall")] == pytest.approx(
        [0.823, 0.88, 0.80], abs=0.005
    )
    found = [each.found for each in results]
    assert {value for each in found for value in each.class_id} == {ROBOT}
    assert all((column == UNKNOWN).all() for each in found for column in each.data.values())


@pytest.mark.parametrize("model", ["default", "fast"])
def test_the_cameras_own_body_is_no_robot(data, model):
    detector = Detector(model)
    paths = list((data / "nao/val/images").glob("eireann_robby_demo_bottom*"))
    assert len(paths) == 5
    found = np.concatenate([detector.detect(read_image(path)).class_id for path in paths])
    assert BALL in found
    assert ROBOT not in found


@pytest.mark.parametrize("model", ["default", "fast"])
def test_all_13_other_robots_are_found_with_their_jerseys(data, model):
    frames = load_frames(data / "nao", "val")
    frame = next(each for each in frames if each.path.stem.endswith("max_ball_moving0379"))
    boxes = (true_boxes(frame.objects, ROBOT) * [640, 480, 640, 480]).astype(int)
    left, top, right, bottom = max(boxes, key=lambda box: box[3] - box[1])
    robot = cv2.resize(read_image(frame.path).bgr()[top:bottom, left:right], (84, 140))
    picture = np.full((480, 640, 3), robot[-1, 0], np.uint8)
    for place in range(13):
        row, column = divmod(place, 5)
        picture[5 + 160 * row :][:140, 20 + 125 * column :][:, :84] = robot
    robots = Detector(model).detect(Frame(picture)).of_class(ROBOT)
    assert len(robots) == 13
    assert np.mean(robots.data["jersey"] == JERSEYS.index("red")) > 0.8
    assert not robots.data["fallen"].any()


@pytest.mark.parametrize(
    ("change", "scale"),
    [
        (lambda bgr: Frame(bgr_to_yuyv(bgr), "yuyv"), 1),
        (lambda bgr: Frame(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)[..., None], "mono8"), 1),
        (lambda bgr: Frame(cv2.resize(bgr, None, fx=0.5, fy=0.5)), 0.5),
        (lambda bgr: Frame(cv2.resize(bgr, None, fx=2, fy=2)), 2),
    ],
    ids=["yuyv", "grey", "half", "double"],
)
def test_other_cameras_find_the_same_robots(data, change, scale):
    detector, found = Detector(), []
    for path in sorted((data / "nao/val_loose/images").iterdir())[::2]:
        bgr = read_image(path).bgr()
        before, after = (
            detector.detect(frame).of_class(ROBOT).xyxy for frame in (Frame(bgr), change(bgr))
        )
        found += list(box_iou(before * scale, after).max(1, initial=0) > 0.6)
    assert len(found) > 30
    assert np.mean(found) > 0.8


def test_the_accuracy_benchmark_moves_its_boxes_and_counts_each_outcome(tmp_path):
    match, detector = Match(), Detector()
    save_picture(tmp_path / "images/a.png", match.picture(0))
    near, far = match.boxes(0)[:2].tolist()
    sides = np.array([near, far]).reshape(2, 2, 2) / (640, 480)
    (tmp_path / "labels").mkdir()
    rows = np.column_stack([np.zeros(2), sides.mean(1), np.diff(sides, axis=1)[:, 0]])
    np.savetxt(tmp_path / "labels/a.txt", rows, "%g")
    (tmp_path / "data.yaml").write_text("names: [robot]\n")
    aps = dict(degraded_aps(tmp_path, [lambda frame: detector.detect(frame, 0.01)]))
    assert all(float(ap) > 0.5 for ap in aps.values()), aps
    robots = [
        {"box": near, "jersey": "red", "fallen": False},
        {"box": far, "jersey": "red"},
        {"box": [0, 400, 50, 480], "fallen": True},
    ]
    (tmp_path / "a.jsonl").write_text(json.dumps({"image": "images/a.png", "robots": robots}))
    assert attribute_rows(tmp_path, tmp_path / "a.jsonl", detector) == [
        ["fallen", 0, 0, 0, 1],
        ["jersey", 1, 0, 1, 0],
        ["upright", 1, 0, 0, 0],
    ]


def test_a_broken_picture_is_dropped_and_counted(tmp_path):
    save_picture(tmp_path / "in/a.png", CARPET)
    (tmp_path / "in/b.jpg").write_bytes(b"\xff\xd8 cut")
    save_picture(tmp_path / "in/c.png", CARPET)
    done = run("nao-detector", "detect", tmp_path / "in", "--output", tmp_path / "out")
    assert done.stdout.count("no robots") == 2
    assert "b.jpg" in done.stderr
    assert "2 frames, 1 dropped" in done.stderr
    assert len(list((tmp_path / "out").iterdir())) == 2
    assert "exists" in refusal(
        "nao-detector", "detect", tmp_path / "in", "--output", tmp_path / "out"
    )


@pytest.mark.parametrize("storage", [StoragePlugin.MCAP, StoragePlugin.SQLITE3])
def test_a_bag_without_metadata_becomes_a_video(tmp_path, storage):
    with closing(BagWriter(tmp_path / "bag", storage)) as bag:
        for stamp in (1, 2, 3):
            bag.write("/top/image", make_image(CARPET, "bgr8", stamp), stamp)
        bag.write("/top/image", make_image(CARPET, "martian", 4), 4)
        bag.write("/bottom/image", make_image(CARPET, "bgr8", 5), 5)
    (tmp_path / "bag/metadata.yaml").unlink()
    detect = ("nao-detector", "detect", "--jsonl")
    assert "/bottom/image, /top/image" in refusal(*detect, tmp_path / "bag", "--topic", "/side")
    both = json_lines(*detect, tmp_path / "bag")
    assert [(line["camera"], line["field"]) for line in both] == [("top", None)] * 3 + [
        ("bottom", None)
    ]
    lines = json_lines(
        *detect, tmp_path / "bag", "--topic", "/top/image", "--output", tmp_path / "a.mp4"
    )
    assert [line["stamp"] for line in lines] == [1, 2, 3]
    assert [line["robots"] for line in json_lines(*detect, tmp_path / "a.mp4")] == [[]] * 3


def test_bad_input_is_one_line(tmp_path):
    (tmp_path / "x.mcap").write_bytes(b"junk")
    assert "no such file" in refusal("nao-detector", "detect", tmp_path / "nowhere")
    assert "x.mcap" in refusal("nao-detector", "detect", tmp_path / "x.mcap")
    assert "manifest.json" in refusal("nao-detector", "detect", tmp_path, "--model", tmp_path)
    assert "--robot-height" in refusal("nao-detector", "detect", tmp_path, "--robot-height", 95)


def test_benchmark_times_each_stage():
    table = run("nao-detector", "benchmark", "--runs", 5).stdout
    assert all(stage in table for stage in ("shrink", "propose", "verify", "total at the cap"))


def test_inference_loads_neither_ros_nor_pytorch():
    code = "import sys, dare_ros.cli.main, nao_detector_ros.cli.main; print(*sys.modules)"
    assert not {"torch", "rclpy", "sklearn", "matplotlib"} & set(
        run("python", "-c", code).stdout.split()
    )


def test_the_default_and_fast_models_run_without_numba():
    code = (
        "import sys, nao_detector_ros.nodes.detector_node, nao_detector_ros.cli.main;"
        "from nao_detector_ros.detection.detector import Detector;"
        "Detector('default'), Detector('fast'); print(*sys.modules)"
    )
    assert "numba" not in run("python", "-c", code).stdout.split()
