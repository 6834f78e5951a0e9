"""The recipe of the shipped model `scuba`, which `dare rebuild-scuba` runs.

Besides the sign, the features learn the hand's joints, which keeps them useful for signs that are
taught later, the hand's place in its crop, which lets the node correct a poor box, and whether the
crop shows a hand at all.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from dare_ros.signs.classifier import Classifier
from dare_ros.signs.manifest import (
    FEATURES_FILE,
    FRAMING_FILE,
    PRESENCE_FILE,
    DiverManifest,
    HandsRecord,
)
from dare_ros.signs.models import DEFAULT_MODEL, load_model
from dare_ros.signs.tree import NONE, POSES, SCUBA_TREE
from dare_ros.simulation.scenes import random_scene
from dare_ros.training.calibration import calibrate_manifest
from dare_ros.training.evaluation.measures import Evaluation, Prediction
from dare_ros.training.export import UNCALIBRATED_THRESHOLD
from dare_ros.training.hand.fitting import masked_smooth_l1
from dare_ros.training.hand.model import export_classifiers
from dare_ros.training.hand.networks import FramingRegressor
from dare_ros.training.network import TreeNetwork
from dare_ros.training.scuba import network
from dare_ros.training.scuba.crop_sources import CropSources
from dare_ros.training.scuba.examples import UNKNOWN_POSE, example_of
from dare_ros.training.scuba.exemplars import export_exemplars
from dare_ros.training.scuba.network import WIDTH
from dare_ros.training.scuba.rendered_hands import random_hand
from onboard_common.errors import InputError
from onboard_common.images.frames import Frame
from onboard_common.memory import reuse_freed_memory
from onboard_common.progress import track
from onboard_common.training.batch_loader import BatchLoader
from onboard_common.training.export import export_onnx
from onboard_common.training.loop import Schedule, find_device, fit

CREDITS = (
    network.CREDIT,
    "Sign Language Digits, by Mavi, 2020 (Apache-2.0), with joints model-labelled by MediaPipe",
)


@dataclass(frozen=True)
class ScubaSettings:
    """The hyperparameters of the shipped model."""

    # Training steps at an effort of 1. Raising it trains longer.
    steps: int = 9000
    # Raising it learns faster, and forgets more of real hands.
    learning_rate: float = 2e-3
    # Crops in a batch. Raising it gives steadier and slower steps.
    batch_size: int = 32
    # The share of each target that is spread over all labels. Raising it lowers the scores.
    label_smoothing: float = 0.01
    # The weights of the two further losses. Raising one favours it over the label.
    pose_weight: float = 10.0
    framing_weight: float = 4.0
    # The errors at which those losses turn from quadratic to linear.
    pose_beta: float = 0.1
    framing_beta: float = 0.05
    # Crops whose features are kept for teaching. Each takes 0.7 kB of the model's folder.
    exemplars: int = 3000
    # Rendered scenes that set the threshold. Raising it gives a steadier threshold.
    calibration_scenes: int = 1000
    # Wrong signs that the threshold lets through for each right one. This is far more than other
    # models allow, because a third of those scenes show other shapes, often close to a sign.
    max_wrong_rate: float = 0.05


SETTINGS = ScubaSettings()


@dataclass(frozen=True)
class ScubaJob:
    """The inputs of one rebuild."""

    hands: Path  # the folder that scripts/label_hands.py writes
    divers: Path  # an export of divers, heads and hands
    effort: float  # a factor on the number of training steps
    seed: int
    device: str

    @property
    def credits(self) -> list[str]:
        """The credits for the reader, and for the detector that the model shares."""
        return [*CREDITS, *load_model(DEFAULT_MODEL).manifest.credits]


def rebuild(job: ScubaJob, folder: Path, work: Path) -> DiverManifest:
    """Train the reader, write it into `folder`, and set its threshold. `work` holds checkpoints."""
    weights, listing = job.hands / "landmarks.npz", job.hands / "hands.json"
    if not (weights.is_file() and listing.is_file()):
        raise InputError(f"{job.hands}: scripts/label_hands.py did not write this folder")
    reuse_freed_memory()
    torch.manual_seed(job.seed)
    body = network.LandmarkBody(weights)
    reader = TreeNetwork(network.landmark_extractor(body), SCUBA_TREE, WIDTH, hidden=())
    sources = CropSources(listing, job.divers, job.seed)
    framing, presence = _train(reader, sources, job, work)
    body.fold_offsets()
    exemplars = max(round(SETTINGS.exemplars * min(job.effort, 1)), 1)
    export_exemplars(reader, sources, exemplars, folder)
    manifest = _export(reader, framing, presence, exemplars, folder)
    evaluation = _evaluate_on_new_renders(folder, job)
    split = "rendered scenes that did not train"
    return calibrate_manifest(
        manifest, {manifest.precision: evaluation}, split, SETTINGS.max_wrong_rate
    )


def _train(
    reader: TreeNetwork, sources: CropSources, job: ScubaJob, work: Path
) -> tuple[nn.Module, nn.Module]:
    """Train the reader in place, and return the layers that give the framing and the presence."""
    device = find_device(job.device)
    steps = max(round(SETTINGS.steps * job.effort), 1)

    def make_batch(step: int) -> list[Tensor]:
        random = np.random.default_rng([job.seed, 2, step])
        examples = (example_of(sources(random), random) for _ in range(SETTINGS.batch_size))
        return [torch.from_numpy(np.array(column)) for column in zip(*examples, strict=True)]

    batch_at = BatchLoader(make_batch, steps, device)
    pose_regressor, framing_regressor = nn.Linear(WIDTH, UNKNOWN_POSE.size), FramingRegressor(WIDTH)
    presence = nn.Linear(WIDTH, 1)
    networks = nn.ModuleList([reader, pose_regressor, framing_regressor, presence]).to(device)

    def loss_at(step: int) -> Tensor:
        crops, is_right, poses, framings = (each.to(device) for each in batch_at(step))
        features = reader.extractor(crops)
        pose_loss = masked_smooth_l1(pose_regressor(features), poses, SETTINGS.pose_beta)
        framing_loss = masked_smooth_l1(
            framing_regressor(features), framings, SETTINGS.framing_beta
        )
        has_hand = framings[:, :1].isfinite().float()
        return (
            _label_loss(reader.log_probabilities(features), is_right)
            + binary_cross_entropy_with_logits(presence(features), has_hand)
            + SETTINGS.pose_weight * pose_loss
            + SETTINGS.framing_weight * framing_loss
        )

    schedule = Schedule(steps, SETTINGS.learning_rate, muon=True)
    fit(networks, loss_at, schedule, "training the reader", work / "reader.pt")
    networks.cpu()
    return framing_regressor, presence


def _label_loss(log_probabilities: Tensor, is_right: Tensor) -> Tensor:
    """Return the smoothed cross entropy of (N, labels), where any right label of a crop counts."""
    right = log_probabilities.masked_fill(~is_right, -torch.inf).logsumexp(1)
    return -torch.lerp(right.mean(), log_probabilities.mean(), SETTINGS.label_smoothing)


def _export(
    reader: TreeNetwork, framing: nn.Module, presence: nn.Module, exemplars: int, folder: Path
) -> DiverManifest:
    """Write the networks and a first manifest into `folder`.

    The features stay in float, since int8 would save little of their time.
    """
    shape = (network.READER.input_size, network.READER.input_size, 3)
    export_onnx(reader.extractor, shape, folder / FEATURES_FILE, True, torch.uint8)
    export_onnx(framing, (WIDTH,), folder / FRAMING_FILE)
    export_onnx(nn.Sequential(presence, nn.Sigmoid()), (WIDTH,), folder / PRESENCE_FILE)
    export_classifiers(reader, WIDTH, folder)
    manifest = DiverManifest(
        threshold=UNCALIBRATED_THRESHOLD,
        architecture=network.READER,
        normalisation=network.NORMALISATION,
        labels=[*SCUBA_TREE.labels, *POSES],
        tree=SCUBA_TREE,
        detector=load_model(DEFAULT_MODEL).manifest.detector,
        shares_detector=True,
        hands=HandsRecord(
            margin=network.MARGIN,
            any_hand=True,
            reframes=True,
            judges_hands=True,
            exemplars=exemplars,
        ),
    )
    manifest.save(folder)
    return manifest


def _evaluate_on_new_renders(folder: Path, job: ScubaJob) -> Evaluation:
    """Run the exported model on whole single views, from a random stream that did not train."""
    classifier, random = Classifier(folder), np.random.default_rng([job.seed, 3])
    predictions = []
    count = max(round(SETTINGS.calibration_scenes * min(job.effort, 1)), 1)
    for _ in track(range(count), "calibrating"):
        arm, gloves, labels = random_hand(random)
        scene = random_scene(NONE, random, gloves=gloves, arm=arm)
        picture = replace(scene, divers=scene.divers[:1]).photograph(random)
        action = classifier.classify(Frame(picture), None)
        label = NONE if action.label in POSES else action.label
        truth = label if label in labels else NONE if NONE in labels else min(labels)
        predictions.append(Prediction(truth, label, action.score))
    return Evaluation(predictions)
