"""Loading model folders, and writing them without losing other files."""

import errno
import json
import shutil
from pathlib import Path

import pytest

from dare_ros.signs.classifier import Classifier
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.models import DEFAULT_MODEL
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.detection.manifest import SHIPPED_MODELS, DetectorManifest, shipped_names
from onboard_common.cli.command_line import typed_command
from onboard_common.errors import InputError
from onboard_common.models.folder import new_folder


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(SHIPPED_MODELS / "default", tmp_path / "model")


def edit_manifest(model, **changes):
    path = model / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (shutil.rmtree, "no such folder"),
        (lambda model: (model / "manifest.json").write_text("{"), "damaged"),
        (lambda model: (model / "verifier.onnx").write_bytes(b"junk"), "damaged"),
        (lambda model: (model / "proposer.onnx").unlink(), "missing"),
        (
            lambda model: shutil.copy(model / "proposer.onnx", model / "verifier.onnx"),
            "does not match",
        ),
        (lambda model: edit_manifest(model, format_version=99), "newer"),
        (lambda model: edit_manifest(model, threshold=7), "threshold"),
    ],
)
def test_a_bad_model_is_named_with_its_cause(model, damage, cause):
    damage(model)
    with pytest.raises(InputError, match=cause) as caught:
        Detector(model)
    assert str(model) in str(caught.value)


def test_the_other_pipelines_model_is_refused(model):
    with pytest.raises(InputError, match="for the nao_detector pipeline"):
        Classifier(model)


def test_shipped_models_are_small_and_credit_their_data():
    assert shipped_names() == ["default", "fast", "scanlines"]
    assert sum(path.stat().st_size for path in SHIPPED_MODELS.glob("*/*")) < 2e6
    for name in shipped_names():
        assert "RoboEireann" in " ".join(Detector(name).manifest.credits)


def test_a_failure_leaves_the_old_model_and_no_draft(model):
    with pytest.raises(KeyboardInterrupt), new_folder(model, DetectorManifest, overwrite=True):
        raise KeyboardInterrupt
    assert list(model.parent.iterdir()) == [model]
    assert Detector(model).manifest == Detector().manifest


def test_only_a_model_is_overwritten_and_only_when_asked(model):
    with pytest.raises(InputError, match="--overwrite"), new_folder(model, DetectorManifest):
        pass
    with new_folder(model, DetectorManifest, overwrite=True) as draft:
        (draft / "new").touch()
    assert [path.name for path in model.iterdir()] == ["new"]


def notes_in_place_of_a_network(model):
    (model / "proposer.onnx").unlink()
    shutil.copytree(SHIPPED_MODELS / "fast", model / "proposer.onnx")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda model: (model / "manifest.json").write_text('{"frames": 12}'), "not a model"),
        (lambda model: edit_manifest(model, pipeline="dare"), "not a model"),
        (lambda model: (model / "notes.txt").touch(), "holds notes.txt"),
        (lambda model: (model / "other.onnx").touch(), "holds other.onnx"),
        (lambda model: (model / ".git").mkdir(), "holds .git"),
        (notes_in_place_of_a_network, "holds proposer.onnx"),
    ],
)
def test_overwriting_never_deletes_what_is_not_the_models_own(model, change, cause):
    change(model)
    before = sorted(model.parent.rglob("*"))
    with pytest.raises(InputError, match=cause), new_folder(model, DetectorManifest, True):
        pass
    assert sorted(model.parent.rglob("*")) == before


def test_a_file_added_during_training_is_kept_and_so_is_the_result(model):
    def train():
        with new_folder(model, DetectorManifest, overwrite=True) as draft:
            (draft / "new").touch()
            (model / "notes.txt").touch()

    with pytest.raises(InputError, match="is kept in"):
        train()
    assert (model / "notes.txt").exists()
    assert list(model.parent.glob(".model.*/new/new"))


def test_a_diver_model_is_overwritten_too(tmp_path):
    model = shutil.copytree(DEFAULT_MODEL, tmp_path / "model")
    with new_folder(model, DiverManifest, overwrite=True):
        pass
    assert not list(model.iterdir())


def test_a_folder_that_cannot_be_renamed_gets_the_model(model, monkeypatch):
    def busy(*_):
        raise OSError(errno.EBUSY, "a mount point")

    monkeypatch.setattr(Path, "rename", busy)
    with new_folder(model, DetectorManifest, overwrite=True) as draft:
        (draft / "new").touch()
    assert sorted(model.parent.rglob("*")) == [model, model / "new"]


def test_the_training_command_names_no_folder_of_this_machine(monkeypatch):
    words = "/bin/dare train /home/a/dive/ sets/b --output=/home/a/new --weights vgg16=/home/a/w.pt"
    monkeypatch.setattr("sys.argv", words.split())
    assert typed_command() == "dare train dive sets/b --output=new --weights vgg16=w.pt"
