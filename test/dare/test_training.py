"""Training, exporting, evaluating and timing whole-frame models."""

import json
import signal
import subprocess
import time
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pytest
import torch
import torchvision
from onboard_vision.msg import DiverAction
from sensor_msgs.msg import Image
from sklearn import metrics
from support import SHAPES, draw_pair, json_lines, refusal, ros_image, run, write_class_folders

from dare_ros.signs.classifier import Classifier
from dare_ros.signs.frame_reader import FrameReader
from dare_ros.stereo.sources import BagOptions
from dare_ros.training.backbones import load_backbone
from dare_ros.training.calibration import choose_threshold, evaluate_model
from dare_ros.training.data.dataset import open_dataset
from dare_ros.training.evaluation.measures import Evaluation, Prediction
from dare_ros.training.export import export_model
from dare_ros.training.recipe import Recipe, each_model
from dare_ros.training.whole_frame.fitter import TreeFitter, architecture_for
from onboard_common.errors import InputError
from onboard_common.images.frames import Frame


@pytest.fixture(scope="module")
def weight_files(tmp_path_factory):
    """Files of random weights in torchvision's layout, as a user's would be, by backbone."""
    folder = tmp_path_factory.mktemp("weights")
    torch.manual_seed(0)
    for name in ("resnet18", "alexnet", "vgg16"):
        with torch.device("meta"):  # only the shapes, since the linear layers are slow to fill
            model = torchvision.models.get_model(name)
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear):
                # One number, expanded to the layer's shape, takes no room in the file.
                bound = layer.in_features**-0.5
                weight = torch.empty(1, 1).uniform_(-bound, bound).expand(layer.weight.shape)
                bias = torch.empty(layer.out_features).uniform_(-bound, bound)
                layer.load_state_dict({"weight": weight, "bias": bias}, assign=True)
            elif isinstance(layer, torch.nn.Conv2d | torch.nn.BatchNorm2d):
                layer.to_empty(device="cpu").reset_parameters()
        torch.save(model.state_dict(), folder / f"{name}.pth")
    return {path.stem: path for path in folder.iterdir()}


@pytest.fixture(scope="module")
def load_backbone_once():
    """`load_backbone` with a cache, so that the three variants of a backbone load it once."""
    return lru_cache(maxsize=1)(load_backbone)


def test_the_default_recipe_learns_and_calibrates(shapes, shape_model, tmp_path):
    manifest = Classifier(shape_model).manifest
    assert str(manifest.tree) == "(none | ((start_comm | end_comm) | boat))"
    assert manifest.figures["held_back"]["samples"] == 40
    options = ("--model", shape_model, "--json", "--output", tmp_path / "report")
    (report,) = json_lines("dare", "evaluate", shapes, *options)
    (result,) = report["models"]
    assert report["split"] == "the data's own test folder"
    assert (result["samples"], result["wrong_accepted"]) == (24, 0)
    assert result["right"] >= 23
    assert {path.name for path in (tmp_path / "report").iterdir()} == {
        "report.md",
        "report.json",
        "box_plots.png",
        "confusion.png",
        "worst_errors.png",
    }


def test_views_of_different_sizes_are_refused(shape_model):
    with pytest.raises(InputError, match="64x48 but the right is 32x48"):
        Classifier(shape_model).classify(
            *(Frame(np.zeros((48, width, 3), np.uint8)) for width in (64, 32))
        )


@pytest.mark.parametrize(
    "recipe",
    [*each_model(Recipe("paper", size=64, head_width=16, epochs=1), None, None), Recipe(epochs=1)],
    ids=lambda recipe: f"{recipe.preset} {recipe.title}",
)
def test_each_model_exports_equal_to_pytorch_and_runs_in_the_node(
    recipe, weight_files, load_backbone_once, ros, monkeypatch
):
    monkeypatch.setattr("dare_ros.training.whole_frame.fitter.load_backbone", load_backbone_once)
    recipe = replace(recipe, weights=weight_files[recipe.backbone])
    with open_dataset([write_class_folders(ros.scratch / "data", 1, 2)], [], BagOptions()) as data:
        fitter = TreeFitter(recipe, data, ros.scratch)
        trained = fitter.train(data.trainable, ros.scratch)
        manifest = export_model(trained, ros.scratch / "model")
        heard = ros.listen(DiverAction, "diver/action")
        ros.start("dare_node", model=ros.scratch / "model")
        expected = fitter.predict(trained, data.trainable)
    assert manifest.architecture.views == (1 if recipe.variant == "regular" else 2)
    assert len(list(manifest.tree.nodes())) == (3 if recipe.variant == "dare" else 1)
    evaluation = evaluate_model(ros.scratch / "model", data.samples)
    exported = [(each.label, each.score) for each in evaluation.predictions]
    assert [label for label, _ in exported] == [label for label, _ in expected]
    assert [score for _, score in exported] == pytest.approx(
        [score for _, score in expected], abs=2e-3
    )
    first = data.samples[0]
    views = torch.from_numpy(first.views(manifest.architecture.views, 64))
    reader = FrameReader(ros.scratch / "model", Classifier(ros.scratch / "model").manifest)
    features = reader.features(first.left.read(), first.right.read())
    np.testing.assert_allclose(
        features.ravel(), trained.extractor(views).detach().ravel(), atol=1e-3, rtol=1e-3
    )
    for side, picture in (("left", first.left), ("right", first.right)):
        ros.advertise(Image, f"{side}/image_rect_color").publish(ros_image(picture.read().bgr()))
    ros.wait(lambda: heard)
    assert (heard[0].label, heard[0].score) == (exported[0][0], pytest.approx(exported[0][1]))


def test_alexnet_is_the_papers_and_takes_only_its_own_weights(weight_files):
    backbone = load_backbone("alexnet", False, weight_files["alexnet"])
    architecture = architecture_for(Recipe("paper", "alexnet"), backbone, 2, 640)
    assert (architecture.input_size, architecture.hidden) == (227, (4096, 4096))
    assert backbone.width_at(227) == 9216
    assert torch.equal(
        backbone.extractor.body[0].weight, torch.load(weight_files["alexnet"])["features.0.weight"]
    )
    for name, other in (("alexnet", "resnet18"), ("resnet18", "alexnet")):
        with pytest.raises(InputError, match=f"not weights for {name}"):
            load_backbone(name, False, weight_files[other])


def test_compare_names_its_split_and_what_it_could_not_run(caddy_tree, tmp_path, monkeypatch):
    # A damaged download stands for a server that is out of reach.
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    (tmp_path / "hub/checkpoints/alexnet-owt-7be5be79.pth").write_bytes(b"cut")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (tmp_path / "mine.yaml").write_text("[[none, boat], [start_comm, end_comm]]")
    backbones = ("--backbone", "resnet18", "--backbone", "alexnet")
    trees = ("--tree", "auto", "--tree", tmp_path / "mine.yaml")
    options = ("--size", 64, "--folds", 2, "--json", "--output", tmp_path / "out")
    (report,) = json_lines("dare", "compare", caddy_tree, *backbones, *trees, *options)
    assert report["split"] == "2 folds that keep each run together"
    assert [each["model"] for each in report["models"]] == [
        f"resnet18 {name}" for name in ("Regular", "MC", "DARE (auto)", "DARE (mine.yaml)")
    ]
    assert all(each["samples"] == 48 and each["ccr"] > 85 for each in report["models"])
    assert "--weights" in report["not_run"]["alexnet Regular"]
    assert json.loads((tmp_path / "out/report.json").read_text()) == report


def test_an_interrupted_run_leaves_no_model_and_resumes(shapes, tmp_path):
    options = ("--preset", "paper", "--size", 64, "--epochs", 80, "--output", tmp_path / "model")
    command = ["dare", "train", shapes, *options]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob(".*/RootNet.head")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
    assert not (tmp_path / "model").exists()
    stderr = run(*command).stderr
    assert "resuming" in stderr
    assert "GB of disk" in stderr
    assert "RootNet (" not in stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert sorted(Classifier(tmp_path / "model").manifest.labels) == sorted(SHAPES)
    with open_dataset([shapes], [], BagOptions()) as data:
        assert evaluate_model(tmp_path / "model", data.at(data.test)).accuracy > 0.9


def test_another_timm_backbone_trains_in_int8(shapes, tmp_path):
    options = ("--backbone", "mobilenetv3_small_100.lamb_in1k", "--precision", "int8")
    run("dare", "train", shapes, *options, "--epochs", 1, "--output", tmp_path / "model")
    classifier = Classifier(tmp_path / "model")
    assert classifier.manifest.precision == "int8"
    pair = draw_pair("boat", np.random.default_rng(0))
    assert classifier.classify(*map(Frame, pair)).label in SHAPES


def test_a_wrong_model_or_device_gives_a_one_line_error_and_no_files(shapes, tmp_path):
    assert "no such folder" in refusal("dare", "classify", shapes, "--model", tmp_path / "absent")
    assert "--device" in refusal(
        "dare", "train", shapes, "--device", "cuda:99", "--output", tmp_path / "model"
    )
    assert not list(tmp_path.iterdir())


def test_benchmark_times_a_model_beside_eager_pytorch(shape_model):
    header, _, row = run("dare", "benchmark", "--model", shape_model).stdout.splitlines()
    assert "Eager ms" in header
    assert row.split("|")[2].strip() == "3"


def test_the_threshold_shuts_out_wrong_signs():
    right = [Prediction("up", "up", 0.99)] * 50
    wrong_sign, missed_sign = Prediction("up", "down", 0.95), Prediction("up", "none", 0.999)
    assert 0.95 < choose_threshold([*right, wrong_sign, missed_sign]) < 0.99
    assert choose_threshold(right) == 0.9
    assert choose_threshold([wrong_sign]) == choose_threshold([missed_sign]) == 1


def test_the_measures_equal_scikit_learns():
    true, predicted = np.random.default_rng(0).choice(list("abc"), (2, 200)).tolist()
    predictions = [Prediction(*labels, 1.0) for labels in zip(true, predicted, strict=True)]
    summary = Evaluation(predictions).summary()
    assert summary["ccr"] == pytest.approx(100 * metrics.accuracy_score(true, predicted))
    assert summary["macro_f1"] == pytest.approx(metrics.f1_score(true, predicted, average="macro"))
    one_against_rest = metrics.balanced_accuracy_score(
        np.equal(true, "b"), np.equal(predicted, "b")
    )
    assert summary["classes"]["b"]["balanced_accuracy"] == pytest.approx(one_against_rest)
