"""Train a network to tell a proposal on a robot from one on the background, as the paper does."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from nao_detector_ros.detection.classes import ROBOT, UNKNOWN
from nao_detector_ros.detection.four_taps import FourTapSampler
from nao_detector_ros.detection.manifest import VerifierSpec
from nao_detector_ros.detection.proposers import ScanlineProposer
from nao_detector_ros.detection.sampling import OUTSIDE
from nao_detector_ros.detection.verifier import windows_around
from nao_detector_ros.training.data.patches import (
    BACKGROUND_OVERLAP,
    CLEAN_CHANCE,
    DEGRADED_TOGETHER,
)
from nao_detector_ros.training.data.scenes import SceneMaker
from nao_detector_ros.training.recipes import RECIPES
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.detection.detections import Detections, Row
from onboard_common.images.frames import Frame
from onboard_common.progress import track
from onboard_common.training.detection.degradation import degrade
from onboard_common.training.detection.labels import ignored_boxes, share_inside, true_boxes
from onboard_common.training.loop import Schedule, fast_precision, fit

SCANLINES = RECIPES["scanlines"].model.proposer
ROBOT_OVERLAP = 0.5
# Robots weigh double in the loss, and a logit must pass about ln 2, which takes that bias out.
ROBOT_WEIGHT, ROBOT_LOGIT = 2.0, 0.7
CONTEXT = 1.3
BACKGROUND_A_SCENE = 12


def propose(sampler: FourTapSampler) -> list[Row]:
    thumbnail = sampler.whole(SCANLINES.width, SCANLINES.height)
    return ScanlineProposer(SCANLINES)(thumbnail, sampler.width, sampler.height)


def labelled_proposals(sampler: FourTapSampler, robots: Array) -> tuple[Array, Array]:
    """The scanlines' boxes (N, 4), and for each 1 on a robot, 0 on background, else UNKNOWN."""
    boxes = Detections.from_rows(propose(sampler)).xyxy
    overlap = box_iou(boxes, robots).max(1, initial=0)
    labels = np.select([overlap >= ROBOT_OVERLAP, overlap < BACKGROUND_OVERLAP], [1, 0], UNKNOWN)
    return boxes, labels


def cut_patches(sampler: FourTapSampler, boxes: Array, side: int) -> Array:
    """BGR floats (N, 3, side, side) around boxes (N, 4)."""
    spec = VerifierSpec(architecture="", patch_size=side, context=CONTEXT)
    return sampler.cut(windows_around(boxes.tolist(), spec, sampler.width), side, side)


def cut_examples(scenes: SceneMaker, side: int, count: int, seed: int) -> tuple[Array, Array]:
    """Robot and background patches of `count` scenes, (N, side, side, 3) uint8 each.

    Only what the scanlines propose, and nothing smeared: far and smeared robots are featureless in
    so few pixels, and would teach a network that any pale blob is one.
    """
    random = np.random.default_rng(seed)
    robots: list[Array] = []
    background: list[Array] = []
    for _ in track(range(count), "patches"):
        scene = scenes.make(random, sharp=True)
        sampler = FourTapSampler(Frame(scene.pixels))
        boxes, labels = labelled_proposals(sampler, true_boxes(scene.objects, ROBOT))
        is_sure = (share_inside(boxes, ignored_boxes(scene.objects, ROBOT)) < 0.4).all(1)
        others = random.permutation(boxes[is_sure & (labels == 0)])[:BACKGROUND_A_SCENE]
        for patches, picked in ((robots, boxes[labels == 1]), (background, others)):
            pixels = cut_patches(sampler, picked, side).transpose(0, 2, 3, 1)
            patches.append(pixels.astype(np.uint8, "C"))
    return np.concatenate(robots), np.concatenate(background)


def _augmented(patches: Array, random: np.random.Generator) -> Array:
    """In another light, and half of them mirrored. What lies outside the frame stays grey."""
    groups = patches.reshape(-1, DEGRADED_TOGETHER * patches.shape[1], *patches.shape[2:])
    changed: Array = np.stack(
        [each if random.random() < CLEAN_CHANCE else degrade(each, random) for each in groups]
    ).reshape(patches.shape)
    is_outside = patches == OUTSIDE
    changed[is_outside[..., 0] & is_outside[..., 1] & is_outside[..., 2]] = OUTSIDE
    changed[::2] = changed[::2, :, ::-1]
    return changed


def train_classifier(
    network: nn.Module,
    examples: tuple[Array, Array],
    schedule: Schedule,
    batch: int,
    device: torch.device,
    seed: int,
    checkpoint: Path,
) -> None:
    """Half of a batch is robots. Background is drawn more often the more it fooled the network."""
    (robots, background), half = examples, batch // 2
    priority = np.ones(len(background))
    is_robot = (torch.arange(batch, device=device) % 4 < 2).float()  # so that no light is a class's
    weight = torch.tensor(ROBOT_WEIGHT, device=device)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss_at(step: int) -> Tensor:
        random, cumulative = np.random.default_rng([seed, step]), priority.cumsum()
        drawn = np.searchsorted(cumulative, random.random(half) * cumulative[-1])
        pairs = (robots[random.integers(len(robots), size=half)], background[drawn])
        patches = np.hstack([each.reshape(-1, 2, *each.shape[1:]) for each in pairs])
        pixels = torch.from_numpy(_augmented(patches.reshape(batch, *robots.shape[1:]), random))
        with fast_precision(device):
            logits = network(pixels.to(device).permute(0, 3, 1, 2).float())[:, 0].float()
        priority[drawn] = 0.4 + 2.5 * logits[is_robot == 0].detach().sigmoid().cpu().numpy()
        return binary_cross_entropy_with_logits(logits, is_robot, pos_weight=weight)

    fit(network, loss_at, schedule, checkpoint.stem, checkpoint)
