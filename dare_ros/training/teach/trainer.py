"""`dare train --from`: find the hands, show them, fit new heads, and check them."""

import re
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import torch

from dare_ros.divers.detector import DiverDetector
from dare_ros.divers.in_view import CLOSE_UP_SIDE
from dare_ros.signs.classifier import DEFAULT_MODEL
from dare_ros.signs.hand_features import HandFeatures
from dare_ros.signs.manifest import (
    DETECTOR_FILE,
    FEATURES_FILE,
    FRAMING_FILE,
    DiverManifest,
    HandsRecord,
    head_file,
)
from dare_ros.signs.tree import NONE, PAPER_TREE, POSES
from dare_ros.training.calibration import calibrated
from dare_ros.training.data.dataset import Dataset
from dare_ros.training.divers.export import copy_detector
from dare_ros.training.hand.examples import window_margin
from dare_ros.training.hand.model import (
    both_views_head,
    hand_tree,
    load_hand_manifest,
    stored_reader,
)
from dare_ros.training.hand.networks import READER_WIDTH
from dare_ros.training.recipe import Recipe
from dare_ros.training.teach.check import cross_check
from dare_ros.training.teach.heads import (
    Lessons,
    fit_heads,
    plain_crops,
    rendered_crops,
    varied_crops,
)
from dare_ros.training.teach.language_draft import draft_language
from dare_ros.training.teach.showings import find_showings, sheet_of
from onboard_common.errors import InputError
from onboard_common.images.recording import save_picture
from onboard_common.models.folder import load_manifest
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.progress import note, warn
from onboard_common.training.export import export_onnx

USUAL_EPOCHS, MOST_EFFORT = 10, 10


def _unused_beside(output: Path, name: str, suffix: str) -> Path:
    stem = output.resolve().name
    names = (f"{stem}.{name}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(path for each in names if not (path := output.resolve().with_name(each)).exists())


class TeachingTrainer:
    """From another hand model. Its features stay, so its CADDIAN signs do too."""

    def __init__(self, recipe: Recipe, start: Path, output: Path) -> None:
        self._recipe, self._start, self._output = recipe, start, output
        self._base = load_hand_manifest(start)
        self._detecting = start if self._base.detector else DEFAULT_MODEL
        credits = self._base.credits + load_manifest(self._detecting, DiverManifest).credits
        self.credits = list(dict.fromkeys(credits))
        self.identity: object = (recipe.identity(), self._base)

    def train(self, data: Dataset, folder: Path, work: Path) -> DiverManifest:
        base, side = self._base, self._base.architecture.input_size
        if unfit := [label for label in data.labels if not re.fullmatch(r"[^\s,]{1,64}", label)]:
            warn(f"a language cannot name the sign {unfit[0]!r}: leave out spaces and commas")
        detector = copy_detector(self._detecting, folder)
        network = OnnxNetwork(Path(shutil.copy(self._start / FEATURES_FILE, folder)))
        earlier = base.hands or base.locator
        hands = HandsRecord(
            margin=round(window_margin(side), 4),
            paired=earlier.paired if earlier else (),
            any_hand=True,
            close_ups=data.side < CLOSE_UP_SIDE,
            reframes=FRAMING_FILE in base.files(),
        )
        if hands.reframes:
            shutil.copy(self._start / FRAMING_FILE, folder)
        showings = find_showings(
            data.at(data.trainable),
            DiverDetector(folder / DETECTOR_FILE, detector.pixels),
            HandFeatures(network, side, folder, hands),
            side,
        )
        if not showings:
            raise InputError("the data holds no hand to learn from")
        save_picture(sheet := _unused_beside(self._output, "crops", ".png"), sheet_of(showings))
        note(f"the crops that it learns from are in {sheet}: each should show its sign")

        taught = [
            label for label in dict.fromkeys(each.label for each in showings) if label != NONE
        ]
        known = [label for label in base.tree.labels if label in PAPER_TREE.labels]
        tree = hand_tree([each for each in dict.fromkeys(taught + known) if each != NONE])
        torch.manual_seed(self._recipe.seed)
        start, random = stored_reader(tree, self._start), np.random.default_rng(self._recipe.seed)
        effort = min((self._recipe.epochs or USUAL_EPOCHS) / USUAL_EPOCHS, MOST_EFFORT)
        plain = Lessons.of(network, plain_crops(showings, side))
        varied = Lessons.of(network, varied_crops(showings, side, effort, random))
        renders = Lessons.of(network, rendered_crops(known, side, effort, random))
        reader = fit_heads(start, varied, renders)
        for node, head in zip(tree.nodes(), reader.heads, strict=True):
            network_of_node = torch.nn.Sequential(both_views_head(head), torch.nn.Softmax(1))
            export_onnx(network_of_node, (2 * READER_WIDTH,), folder / head_file(node))

        changes = {"tree": tree, "labels": [*tree.labels, *POSES], "figures": {}}
        changes |= {"detector": detector, "hands": hands, "locator": None}
        manifest = DiverManifest(**base.model_dump(exclude={"format_version"}) | changes)
        if check := cross_check(start, showings, plain, varied, renders):
            manifest = calibrated(manifest, {manifest.precision: check.predictions}, check.split)
            # The CADDIAN signs need the threshold that they had.
            threshold = max(check.threshold(), base.threshold)
            manifest = manifest.model_copy(update={"threshold": threshold})
            print(check.as_text(threshold), end="\n\n")
        else:
            note("a sign was shown only once, so nothing is checked")
        if set(taught) - set(PAPER_TREE.labels):
            language = _unused_beside(self._output, "language", ".yaml")
            language.write_text(
                draft_language([each for each in taught if each not in unfit]), "utf-8"
            )
            print(f"wrote {language}, which gives each new sign a meaning")
        return manifest
