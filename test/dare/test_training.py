import json
import signal
import subprocess
import time

import numpy as np
import pytest
import torch
import torchvision
from onboard_vision.msg import DiverAction
from sensor_msgs.msg import Image
from sklearn import metrics
from support import SHAPES, draw_pair, json_lines, refusal, ros_image, run, write_class_folders

from dare_ros.signs.action import Action
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.frame_reader import FrameReader
from dare_ros.stereo.sources import BagOptions
from dare_ros.training.backbones import load_backbone
from dare_ros.training.calibration import Predictions, predict
from dare_ros.training.data.dataset import open_dataset
from dare_ros.training.data.samples import Sample
from dare_ros.training.evaluation.measures import Answer, Result
from dare_ros.training.export import export_model
from dare_ros.training.recipe import Recipe, each_model
from dare_ros.training.whole_frame.fitter import TreeFitter, architecture_for
from onboard_common.errors import InputError
from onboard_common.images.frames import Frame


@pytest.fixture(scope="module")
def weight_files(tmp_path_factory):
    """Random weights in torchvision's layout, as a user's files would be."""
    folder = tmp_path_factory.mktemp("weights")
    torch.manual_seed(0)
    for name in ("resnet18", "alexnet", "vgg16"):
        state = torchvision.models.get_model(
            name, **({"init_weights": False} if name == "vgg16" else {})
        ).state_dict()
        # Expanded views of one number keep the large hidden layers out of the file.
        small = {
            key: value[:1, :1].clone().expand_as(value) if value.ndim == 2 else value
            for key, value in state.items()
        }
        torch.save(small, folder / f"{name}.pth")
    return {path.stem: path for path in folder.iterdir()}


def test_the_default_recipe_learns_and_calibrates(shapes, shape_model, tmp_path):
    manifest = Classifier(shape_model).manifest
    assert str(manifest.tree) == "(none | ((start_comm | end_comm) | boat))"
    assert manifest.figures["held_back"]["samples"] == 40
    (report,) = json_lines(
        "dare",
        "evaluate",
        shapes,
        "--model",
        shape_model,
        "--json",
        "--output",
        tmp_path / "report",
    )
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
def test_each_model_exports_equal_to_pytorch_and_runs_in_the_node(recipe, weight_files, ros):
    recipe = Recipe(**vars(recipe) | {"weights": weight_files[recipe.backbone]})
    with open_dataset([write_class_folders(ros.scratch / "data", 1, 2)], [], BagOptions()) as data:
        fitter = TreeFitter(recipe, data, ros.scratch)
        trained = fitter.train(data.trainable, ros.scratch)
        manifest = export_model(trained, ros.scratch / "model")
        heard = ros.listen(DiverAction, "diver/action")
        ros.start("dare_node", model=ros.scratch / "model")
        expected = fitter.predict(trained, data.trainable)
    assert manifest.architecture.views == (1 if recipe.variant == "regular" else 2)
    assert len(list(manifest.tree.nodes())) == (3 if recipe.variant == "dare" else 1)
    exported = [
        (each.label, each.score) for each in predict(ros.scratch / "model", data.samples).actions
    ]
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
    assert (architecture.input_size, architecture.hidden, backbone.width_at(227)) == (
        227,
        (4096, 4096),
        9216,
    )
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
    models = (
        "--backbone",
        "resnet18",
        "--backbone",
        "alexnet",
        "--tree",
        "auto",
        "--tree",
        tmp_path / "mine.yaml",
    )
    (report,) = json_lines(
        "dare",
        "compare",
        caddy_tree,
        *models,
        "--size",
        64,
        "--folds",
        2,
        "--json",
        "--output",
        tmp_path / "out",
    )
    assert report["split"] == "2 folds that keep each run together"
    assert [each["model"] for each in report["models"]] == [
        f"resnet18 {name}" for name in ("Regular", "MC", "DARE (auto)", "DARE (mine.yaml)")
    ]
    assert all(each["samples"] == 48 and each["ccr"] > 85 for each in report["models"])
    assert "--weights" in report["not_run"]["alexnet Regular"]
    assert json.loads((tmp_path / "out/report.json").read_text()) == report


def test_an_interrupted_run_leaves_no_model_and_resumes(shapes, tmp_path):
    command = [
        "dare",
        "train",
        shapes,
        "--preset",
        "paper",
        "--size",
        64,
        "--epochs",
        80,
        "--output",
        tmp_path / "model",
    ]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob(".*/RootNet.head")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
    assert not (tmp_path / "model").exists()
    said = run(*command).stderr
    assert "resuming" in said
    assert "GB of disk" in said
    assert "RootNet (" not in said
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert sorted(Classifier(tmp_path / "model").manifest.labels) == sorted(SHAPES)
    with open_dataset([shapes], [], BagOptions()) as data:
        assert predict(tmp_path / "model", data.at(data.test)).accuracy > 0.9


def test_another_timm_backbone_trains_in_int8(shapes, tmp_path):
    options = (
        "--backbone",
        "mobilenetv3_small_100.lamb_in1k",
        "--precision",
        "int8",
        "--epochs",
        1,
    )
    run("dare", "train", shapes, *options, "--output", tmp_path / "model")
    classifier = Classifier(tmp_path / "model")
    assert classifier.manifest.precision == "int8"
    assert (
        classifier.classify(*map(Frame, draw_pair("boat", np.random.default_rng(0)))).label
        in SHAPES
    )


def test_mistakes_are_one_line(shapes, tmp_path):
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
    leaves = [("up", 0.99)] * 50 + [("down", 0.95), ("none", 0.999)]
    actions = [Action(label, score, True) for label, score in leaves]
    assert 0.95 < Predictions(actions, ["up"] * 52).threshold() < 0.99
    assert Predictions(actions[:50], ["up"] * 50).threshold() == 0.9


def test_the_measures_equal_scikit_learns():
    true, given = np.random.default_rng(0).choice(list("abc"), (2, 200)).tolist()
    answers = [
        Answer(Sample(label, None, None, ""), answer, 1.0)
        for label, answer in zip(true, given, strict=True)
    ]
    summary = Result("", answers, 0, "").summary()
    assert summary["ccr"] == pytest.approx(100 * metrics.accuracy_score(true, given))
    assert summary["macro_f1"] == pytest.approx(metrics.f1_score(true, given, average="macro"))
    one_against_rest = metrics.balanced_accuracy_score(np.equal(true, "b"), np.equal(given, "b"))
    assert summary["classes"]["b"]["balanced_accuracy"] == pytest.approx(one_against_rest)
