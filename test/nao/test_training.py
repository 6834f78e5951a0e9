import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from onboard_vision.msg import RobotBoxArray
from sensor_msgs.msg import Image
from support import json_lines, refusal, ros_image, run, write_drawn_robots

from nao_detector_ros.detection.classes import JERSEYS, ROBOT
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.sampling import BilinearSampler
from nao_detector_ros.simulation.match import Match
from nao_detector_ros.simulation.sprite import Part, Sprite
from nao_detector_ros.training.data.datasets import load_frames, unlabelled_frames
from nao_detector_ros.training.data.dressing import dress
from nao_detector_ros.training.data.scenes import SceneMaker
from nao_detector_ros.training.evaluation.scoring import run_detector, summarise
from nao_detector_ros.training.job import Job
from nao_detector_ros.training.material import prepare
from nao_detector_ros.training.networks.proposer import build_proposer
from nao_detector_ros.training.networks.verifier import build_verifier
from nao_detector_ros.training.paper import tables
from nao_detector_ros.training.paper.patch_trials import Bench, Trial
from nao_detector_ros.training.paper.search import choose, pareto_front, shrink
from nao_detector_ros.training.recipes import RECIPES
from onboard_common.images.frames import Frame, find_images, read_image
from onboard_common.images.recording import save_picture
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.training.detection.labels import true_boxes
from onboard_common.training.warm_start import load_exported_weights


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    return write_drawn_robots(tmp_path_factory.mktemp("blocks"), 120)


def test_a_shipped_model_adapts_to_new_robots_and_is_evaluated(blocks, tmp_path):
    model, report = tmp_path / "model", tmp_path / "report"
    done = run(
        "nao-detector", "train", blocks, "--from", "fast", "--effort", 0.06, "--output", model
    )
    assert "verifier: 100%" in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model"]
    manifest = Detector(model).manifest
    assert manifest.credits == Detector("fast").manifest.credits
    assert str(tmp_path) not in manifest.training_command
    (figures,) = json_lines(
        "nao-detector", "evaluate", blocks, "--model", model, "--jsonl", "--output", report
    )
    assert figures["frames"] == 6
    before = summarise(run_detector(Detector("fast"), load_frames(blocks, "val")), [0.5])
    assert figures["ap"] > max(before["ap"], 0.8)
    assert {path.name for path in report.iterdir()} == {
        "figures.json",
        "precision_recall.png",
        "worst_frames.png",
    }
    assert "exists" in refusal("nao-detector", "train", blocks, "--output", model)


@pytest.mark.parametrize(
    ("model", "error"),
    [("default", 0.1), ("scanlines", 1e-3), (Path(__file__).parent / "format_1_model", 1e-3)],
)
def test_a_warm_start_is_the_exported_network(model, error):
    detector = Detector(model)
    first, second = detector.manifest.proposer, detector.manifest.verifier
    classes = len(detector.manifest.labels)
    networks = {second.file: (build_verifier(second), (second.patch_size,) * 2)}
    if first.file:
        proposer = build_proposer(first.architecture, classes)
        networks[first.file] = proposer, (first.height, first.width)
    for file, (network, shape) in networks.items():
        load_exported_weights(network, detector.folder / file)
        pixels = BilinearSampler(Frame(Match().picture(0))).whole(*shape[::-1])
        expected = OnnxNetwork(detector.folder / file)(pixels)
        outputs = network.eval()(torch.from_numpy(pixels)).detach().numpy()
        assert np.abs(outputs - expected).mean() < error * expected.std()


def test_a_teacher_labels_the_unlabelled_frames(tmp_path):
    save_picture(tmp_path / "a.png", Match().picture(0))

    def robots_in_scenes(teacher):
        job = Job(RECIPES["fast"], [], unlabelled=unlabelled_frames(tmp_path), teacher=teacher)
        scenes, random = prepare(job, [], tmp_path).scenes, np.random.default_rng(0)
        return sum(len(true_boxes(scenes.make(random).objects, ROBOT)) for _ in range(5))

    assert robots_in_scenes(None) == 0
    assert robots_in_scenes(Detector()) > 5


def test_a_dressed_render_wears_the_colour_that_it_is_labelled_with():
    parts = np.pad(np.full((40, 40), Part.JERSEY, np.uint8), 8, constant_values=Part.SHELL)
    sprite = Sprite(np.full((56, 56, 3), 200, np.uint8), parts, 0.2, "lying")
    random = np.random.default_rng(0)
    robots = [dress(sprite, random) for _ in range(60)]
    assert all(each.fallen for each in robots)
    worn = [each.cutout for each in robots if each.jersey == JERSEYS.index("red")]
    assert {np.median(each[8:48, 8:48, :3], (0, 1)).argmax() for each in worn} == {2}


def test_the_shipped_recipe_runs_with_its_teacher_and_renders(data, tmp_path):
    own = write_drawn_robots(tmp_path / "data", 3)
    (tmp_path / "more").mkdir()
    shutil.copy(find_images(data / "nao/unlabelled")[0], tmp_path / "more")
    sources = ("--unlabelled", tmp_path / "more", "--mesh", data / "nao/mesh/NaoV6H25.rsi3")
    options = ("--recipe", "fast", "--teacher", "dinov2", "--effort", 0.0001)
    run("nao-detector", "train", own, *sources, *options, "--output", tmp_path / "model")
    manifest = Detector(tmp_path / "model").manifest
    assert manifest.labels == ("robot",)  # the data names balls, but labels none
    assert manifest.verifier.attributes
    assert all(name in " ".join(manifest.credits) for name in ("DINOv2", "B-Human"))


def test_a_copy_of_a_validation_frame_is_refused(tmp_path):
    data = write_drawn_robots(tmp_path / "data", 3)
    shutil.copy(data / "valid/images/f0002.png", data / "train/images/renamed.png")
    message = refusal("nao-detector", "train", data, "--output", tmp_path / "model")
    assert "renamed.png is the validation frame" in message


def test_an_xnor_model_trains_with_a_teachers_labels_and_runs_in_the_node(blocks, ros):
    model = ros.scratch / "xnor"
    options = ("--recipe", "scanlines", "--verifier", "minidarknet-cifar10-xnor", "--effort", 0.008)
    teacher = ("--teacher", "default", "--unlabelled", blocks / "train/images")
    run("nao-detector", "train", blocks, *options, *teacher, "--output", model)
    frame = read_image(find_images(blocks / "valid")[0])
    expected = Detector(model).detect(frame, 0.0)
    heard = ros.listen(RobotBoxArray, "robot_boxes")
    ros.start("nao_detector_node", model=model, threshold=0)
    ros.advertise(Image, "image_raw").publish(ros_image(frame.bgr()))
    ros.wait(lambda: heard)
    assert expected
    assert [robot.score for robot in heard[0].robots] == pytest.approx(expected.score.tolist())


def test_search_writes_the_front_and_a_model(blocks, tmp_path):
    run(
        "nao-detector",
        "search",
        blocks,
        "--budget-ms",
        1000,
        "--effort",
        0.004,
        "--output",
        tmp_path / "found",
    )
    assert "chosen" in (tmp_path / "found/pareto.md").read_text()
    assert (tmp_path / "found/pareto.png").stat().st_size
    assert Detector(tmp_path / "found/model").manifest.verifier.architecture.startswith("squeeze")


def test_the_search_shrinks_to_its_budget_and_repairs_with_prelu():
    def measure(candidate):
        design = candidate.design
        cost = candidate.patch_size**2 * design.first_filters * len(design.stages) / 1e4
        return Trial(
            design.name,
            candidate.patch_size,
            0,
            0,
            0.95 - 0.05 / cost + 0.02 * design.prelu,
            cost,
            cost,
        )

    trials = shrink(measure, 2.0)
    chosen, front = choose(trials, 2.0), pareto_front(trials)
    assert "prelu" in chosen.architecture
    assert chosen.balanced_accuracy == max(
        each.balanced_accuracy for each in trials if each.ms_a_frame <= 2
    )
    assert [each.balanced_accuracy for each in front] == sorted(
        each.balanced_accuracy for each in front
    )
    assert choose(trials, 0.001) is None


def test_the_tables_list_each_network_and_what_it_learnt(blocks, tmp_path):
    test = load_frames(blocks, "val")
    bench = Bench(SceneMaker(load_frames(blocks, "train")[:10]), test, "cpu", 0)
    small = [entry for entry in tables.ENTRIES if entry.architecture.startswith("mini")]
    small = [each._replace(steps=2 if each.table == 1 else 40) for each in small]
    text = tables.rebuild_tables(bench, test, small, tmp_path, tmp_path / "out")
    assert all(f"Table {number}" in text for number in (1, 2, 3))
    trials = json.loads((tmp_path / "out/trials.json").read_text())
    assert [trial["architecture"] for trial in trials] == [entry.architecture for entry in small]
    assert all(trial["balanced_accuracy"] > 0.85 for trial in trials if trial["steps"] > 2)
