"""Teaching new signs with `dare train --from`, and the steps of docs/own_signs.md."""

import csv
import re
import shlex
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from onboard_vision.msg import DiverCommand, DiverOrder
from support import refusal, run

from benchmarks.divers.teaching import NEW_FORMS
from dare_ros.caddian.language import load_language
from dare_ros.divers.findings import Diver, InView, RaisedHand
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import SCUBA_MODEL, load_model
from dare_ros.simulation.dive import Dive
from dare_ros.simulation.signs import FORMS
from dare_ros.stereo.sources import BagOptions
from dare_ros.training.data.dataset import open_dataset
from dare_ros.training.recipe import Recipe
from dare_ros.training.teach.crop_review import parse_numbers
from dare_ros.training.teach.hand_crops import signers_hands
from dare_ros.training.teach.language_draft import draft_language, is_valid_name
from dare_ros.training.teach.trainer import TeachingTrainer
from onboard_common.errors import InputError
from onboard_common.images.frames import Frame, read_image
from onboard_common.images.recording import save_picture

PAGE = Path(__file__).parents[2] / "docs" / "own_signs.md"
SHOWN = ["start_comm", "follow_me", "end_comm"] * 5  # half of what the page asks for


def name_the_signs(table, dive):
    """Correct the drafted labels, as a person would who knows what was shown when."""
    with table.open() as file:
        rows = list(csv.reader(file))
    assert [row[2] for row in rows].count("unknown") >= 0.8 * len(SHOWN)
    for row in rows[1:]:
        row[2] = dive.scene_at((float(row[0]) + float(row[1])) / 2).label
    with table.open("w") as file:
        csv.writer(file).writerows(rows)


def test_the_page_leads_from_a_bag_to_an_own_order(ros, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The diver shows all three signs in shapes that CADDIAN lacks.
    for sign, form in zip(SHOWN, ("shaka", "horns", "ok"), strict=False):
        monkeypatch.setitem(FORMS, sign, NEW_FORMS[form])
    pool = Dive(SHOWN, 1, gloves="coloured")
    pool.write(tmp_path / "pool.mcap", 4)
    Dive([*SHOWN[:4], "end_comm"], 1, 1.5, gloves="coloured").write(tmp_path / "sea.mcap", 6)
    review, teach, replay = map(shlex.split, re.findall(r"```sh\n(.*)\n```", PAGE.read_text()))
    assert run(*review).stdout.endswith("commands: 0\n")
    name_the_signs(tmp_path / "pool.csv", pool)
    taught = run(*teach)
    assert "Checked on the data's repetitions" in taught.stdout
    assert "only a CADDIAN glove's open palm stops the vehicle" in taught.stderr
    assert read_image(tmp_path / "our_model.crops.png").height >= 4 * 120
    # The launch file's nodes are started directly, since `ros2 launch` is not always installed.
    arguments = dict(argument.split(":=") for argument in replay[4:])
    commands = ros.listen(DiverCommand, "diver/command")
    ros.start("dare_node", model=arguments["model"], queue_depth=200)
    ros.start("caddian_node", language=arguments["language"])
    player = ros.start("bag_player", bag=arguments["bag"], feed="stereo", rate=4, wait=120)
    ros.wait(lambda: player.has_ended)
    ros.wait(lambda: commands)
    assert [(each.action, each.name) for each in commands[0].orders] == [
        (DiverOrder.CUSTOM, "follow_me")
    ]


def test_close_ups_are_taught_and_signs_that_look_alike_are_named(data, tmp_path, format_1_model):
    """This teaches the model of release 0.1.0. The class `twin` holds more pictures of `2`."""
    digits = data / "hand_digits"
    for label, digit, first in (("0", 0, 0), ("5", 5, 0), ("2", 2, 0), ("twin", 2, 1)):
        for path in sorted((digits / f"train/{digit}").iterdir())[first::16]:
            save_picture(tmp_path / "data" / label / f"{path.stem}.png", read_image(path).bgr())
    (tmp_path / "model.crops.png").write_text("mine")
    options = ("--from", format_1_model, "--epochs", 2, "--output", tmp_path / "model")
    printed = run("dare", "train", tmp_path / "data", *options).stdout
    alike = list(map(set, re.findall(r"Too alike to be safe: (\w+) is taken for (\w+)", printed)))
    assert {"2", "twin"} in alike
    assert {"0", "5"} not in alike
    assert (tmp_path / "model.crops.png").read_text() == "mine"
    assert (tmp_path / "model.crops-2.png").exists()
    model, others = Classifier(tmp_path / "model"), sorted((digits / "test/5").iterdir())
    assert [model.classify(read_image(path), None).label for path in others].count("5") > 35
    # The twins raise the taught signs' threshold, and not the stop's.
    released = Classifier(format_1_model).manifest.threshold
    assert model.manifest.threshold_of("five") == released < model.manifest.threshold_of("twin")
    scene = Dive(["carry"]).scene_at(7)
    assert model.classify(*map(Frame, scene.pair(np.random.default_rng(0)))).label == "carry"


def test_the_test_split_checks_a_sign_shown_once_and_a_replaced_stop_is_refused(tmp_path):
    random = np.random.default_rng(0)
    for (split, seed), (name, sign) in product(
        (("train", 1), ("test", 2)), (("hello", "five"), ("snap", "photo"))
    ):
        picture = Dive([sign], seed).scene_at(7).pair(random)[0]
        save_picture(tmp_path / "data" / split / name / "0.png", picture)
    options = ("--from", "default", "--epochs", 1, "--output", tmp_path / "model")
    line = refusal("dare", "train", tmp_path / "data", *options)
    assert "hello looks like five, the sign that stops the vehicle" in line
    assert not (tmp_path / "model").exists()

    for folder in (tmp_path / "data").glob("*/snap"):
        folder.rename(folder.with_name("stop"))
    done = run("dare", "train", tmp_path / "data", *options)
    assert "Checked on the data's own held-out split" in done.stdout
    assert re.search(r"\| hello +\| 1 +\| 1 ", done.stdout)
    assert "hello looks like CADDIAN's five" in done.stderr


def write_photos(folder, signs, seeds):
    """Write a whole photo of a new bare-handed diver for each of the signs, and each seed."""
    for sign, seed in product(signs, seeds):
        scene = Dive([sign], seed, gloves="bare").scene_at(7)
        picture = scene.photograph(np.random.default_rng(0), oversampling=1)
        save_picture(folder / sign / f"{seed:04}.png", picture)


def test_scuba_is_taught_on_whole_photos_and_keeps_its_own_signs(tmp_path, monkeypatch):
    for sign in ("horns", "shaka"):
        monkeypatch.setitem(FORMS, sign, NEW_FORMS[sign])
    write_photos(tmp_path / "data", ["horns", "shaka"], range(5))
    shutil.copy(tmp_path / "data/shaka/0000.png", tmp_path / "data/horns/0009.png")  # crop 6
    write_photos(tmp_path / "data", ["two"], [5])  # one showing of a shipped sign is no obstacle
    options = ("--from", "scuba", "--epochs", 2, "--strike-out", 6, "--output", tmp_path / "model")
    assert re.search(r"\| horns +\| 5 ", run("dare", "train", tmp_path / "data", *options).stdout)
    model = Classifier(tmp_path / "model")
    assert load_model(tmp_path / "model").detector_file == tmp_path / "model" / "detector.onnx"
    assert "horns" in load_language(tmp_path / "model.language.yaml").orders
    write_photos(tmp_path / "other", ["horns", "shaka", "two", "five"], [6])
    for path in (tmp_path / "other").glob("*/*"):
        assert model.classify(read_image(path), None).label == path.parent.name


def test_teaching_refuses_missed_hands_and_data_that_it_cannot_check(tmp_path):
    write_photos(tmp_path / "data", ["ok"], [1])
    trainer = TeachingTrainer(Recipe(), SCUBA_MODEL, tmp_path / "model")

    def teach():
        with open_dataset([tmp_path / "data"], [], BagOptions()) as data:
            trainer.train(data, tmp_path, tmp_path)

    with pytest.raises(InputError, match="only one repetition of ok"):
        teach()
    for seed in (2, 3):
        water = replace(Dive(["ok"], seed).scene_at(7), divers=[])
        save_picture(tmp_path / f"data/ok/{seed}.png", water.photograph(np.random.default_rng(0)))
    with pytest.raises(InputError, match=r"no crop of a hand for ok \(1 of 3\)"):
        teach()


def test_crops_are_struck_out_by_their_numbers():
    assert parse_numbers(["3, 7,12-14", "1"]) == {1, 3, 7, 12, 13, 14}
    for text in ("0", "5-3", "a", "1-", "1-999999"):
        with pytest.raises(InputError, match="sheet's numbers"):
            parse_numbers([text])


def test_the_signer_is_the_diver_who_raises_a_hand_and_not_a_nearer_one_at_rest():
    near, far = (Diver(box, 0.9, up=(0, -1)) for box in ((0, 0, 300, 480), (400, 100, 600, 400)))
    idle = RaisedHand((100, 300, 150, 350), 0.9, may_be_idle=True)
    low, high = RaisedHand((430, 300, 470, 340), 0.8), RaisedHand((430, 120, 470, 160), 0.5)
    view = InView([near, far], raised=[idle, low, high])
    assert [*signers_hands(view, lambda _: False)] == [low, high]
    assert [*signers_hands(view, high.__eq__)] == [high, low]


def test_a_sign_taught_as_stop_needs_no_message(tmp_path):
    (tmp_path / "own.yaml").write_text(draft_language(["Stop", "hello"]), "utf-8")
    language = load_language(tmp_path / "own.yaml")
    assert {sign: rule.order for sign, rule in language.immediate.items()} == {
        "five": "stop",
        "Stop": "stop",
    }


@pytest.mark.parametrize("name", ["follow_me", "yes", "no", "1.5", "a:b", "größer", "#", "null"])
def test_a_drafted_language_keeps_any_name_as_text(tmp_path, name):
    (tmp_path / "own.yaml").write_text(draft_language([name, "zero", "7", "up"]), "utf-8")
    language = load_language(tmp_path / "own.yaml")
    assert list(language.orders) == [*load_language().orders, name]
    assert (language.digits["zero"], language.digits["7"], language.digits["two"]) == (0, 7, 2)


def test_only_names_that_a_language_can_hold_are_drafted():
    names = ["follow_me", "größer", "x" * 64, "follow me", "up,down", "x" * 65]
    assert list(filter(is_valid_name, names)) == names[:3]
