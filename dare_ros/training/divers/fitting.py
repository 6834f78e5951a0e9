"""The loss of a diver detector, and how a teacher completes labels that are missing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from dare_ros.divers.detector import (
    BOX_CHANNELS,
    CLASSES,
    DIVER,
    HAND,
    HEAD,
    PRONE,
    RAISED,
    UP,
    decode_grid,
)
from dare_ros.training.divers.bank import Example
from dare_ros.training.divers.ensemble import Network
from onboard_common.detection.boxes import box_iou
from onboard_common.detection.detections import Detections
from onboard_common.detection.heatmap import CHANNELS_PER_CLASS
from onboard_common.training.detection.heatmaps import heatmap_loss, heatmap_targets
from onboard_common.training.detection.labels import ignored_boxes, share_inside, true_boxes
from onboard_common.training.loop import fast_precision


@dataclass(frozen=True)
class LossSettings:
    """The weights of the loss's terms, and how far a teacher is believed."""

    box_weight: float = 1.5
    """The weight of the scores and boxes of all classes. That of the attributes is 1."""
    raised_weight: float = 0.8
    """An extra weight for raised hands, since a missed hand is a missed sign."""
    up_weight: float = 2.0
    """The weight of the diver's axis among the attributes."""
    attribute_samples: int = 3
    """The number of cells near each object's centre at which its attributes are compared."""
    teacher_label_score: float = 0.5
    """From this score, a teacher's box becomes a label."""
    teacher_doubt_score: float = 0.15
    """From this score, a teacher's box becomes an ignored region."""


SETTINGS = LossSettings()


def detection_loss(
    network: Network, examples: Sequence[Example], random: np.random.Generator
) -> Tensor:
    """Run the network on examples of one size, and return the loss of its boxes and attributes."""
    grids = _run(network, examples)
    shape = (grids.shape[2], grids.shape[3], len(CLASSES))
    stacked = np.stack([heatmap_targets(each.objects, shape, network.cell) for each in examples])
    boxes, targets = grids[:, :BOX_CHANNELS], torch.from_numpy(stacked).to(grids.device)
    raised = boxes[:, RAISED * CHANNELS_PER_CLASS :], targets[..., RAISED:, :]
    return (
        SETTINGS.box_weight * heatmap_loss(boxes, targets)
        + SETTINGS.raised_weight * heatmap_loss(*raised)
        + _attribute_loss(grids, examples, network.cell, random)
    )


def _run(network: Network, examples: Sequence[Example]) -> Tensor:
    device = next(network.parameters()).device
    batches = (np.stack([each.inputs[name] for each in examples]) for name in network.inputs)
    with fast_precision(device):
        grids: Tensor = network(*(torch.from_numpy(batch).to(device) for batch in batches))
    return grids


def _attribute_loss(
    grids: Tensor, examples: Sequence[Example], cell: int, random: np.random.Generator
) -> Tensor:
    """Compare the known attributes near each object's centre, where they are read."""
    places, wanted = [], []
    for index, example in enumerate(examples):
        objects = example.objects
        objects = objects[~objects.data["ignored"] & (objects.class_id != HAND)]
        low, high = objects.xyxy[:, :2], objects.xyxy[:, 2:]
        near_centre = random.uniform(0.35, 0.65, (SETTINGS.attribute_samples, *low.shape))
        cells = (low + (high - low) * near_centre) // cell
        places.append(np.insert(cells.reshape(-1, 2), 0, index, axis=1))
        wanted.append(np.tile(objects.data["attributes"], (SETTINGS.attribute_samples, 1)))
    indices, columns, rows = torch.from_numpy(np.concatenate(places).astype(int)).T
    predicted = grids.permute(0, 2, 3, 1)[indices, rows, columns, BOX_CHANNELS:].float()
    truth = torch.from_numpy(np.concatenate(wanted)).to(grids.device)
    is_known, truth = truth.isfinite(), truth.nan_to_num()

    errors = (predicted - truth).square()
    errors[:, UP] *= SETTINGS.up_weight
    errors[:, PRONE] = nn.functional.binary_cross_entropy_with_logits(
        predicted[:, PRONE], truth[:, PRONE], reduction="none"
    )
    return (errors * is_known).sum() / max(len(truth), 1)


def without_hand_slivers(example: Example) -> Example:
    """Drop the labels of the small slivers that the picture's edge leaves of hands.

    They would teach the network to see a hand wherever an arm leaves the picture.
    """
    objects, size = example.objects, np.array(example.size)
    edge_pixels, max_thinness, max_share_of_height = 3, 0.75, 0.3
    sides = objects.xyxy[:, 2:] - objects.xyxy[:, :2]
    is_cut = (objects.xyxy[:, :2] < edge_pixels) | (objects.xyxy[:, 2:] > size - edge_pixels)
    is_sliver = (is_cut & (sides < max_thinness * sides[:, ::-1])).any(1) | is_cut.all(1)
    is_small = sides.min(1) < max_share_of_height * size[1]
    is_hand = np.isin(objects.class_id, (HAND, RAISED))
    return replace(example, objects=objects[~(is_sliver & is_small & is_hand)])


def completed_labels(teacher: Network, example: Example) -> Detections:
    """Return the example's objects, with the teacher's answer wherever its labels are silent.

    That is in the ignored regions of heads and hands, and for attributes that are not known.
    """
    found, objects = _teachers_objects(teacher, example), example.objects
    parts = [objects[~objects.data["ignored"] | (objects.class_id == DIVER)]]
    for class_id in (HEAD, HAND, RAISED):
        own = found.of_class(class_id)
        is_unlabelled = (share_inside(own.xyxy, ignored_boxes(objects, class_id)) > 0.5).any(1)
        is_new = (box_iou(own.xyxy, true_boxes(objects, class_id)) < 0.1).all(1)
        parts.append(own[is_unlabelled & is_new])
    joined = Detections.concatenate(parts)
    return _with_teachers_attributes(replace(joined, score=np.ones(len(joined))), found)


def _teachers_objects(teacher: Network, example: Example) -> Detections:
    """Return what the teacher finds, as labels. Its faint boxes are marked as ignored."""
    with torch.no_grad():
        grid = _run(teacher, [example])[0].float().cpu().numpy()
    found = decode_grid(grid, [SETTINGS.teacher_doubt_score] * len(CLASSES), example.size)
    found.data["attributes"][:, PRONE] = expit(found.data["attributes"][:, PRONE])
    return found.with_data(ignored=found.score < SETTINGS.teacher_label_score)


def _with_teachers_attributes(objects: Detections, found: Detections) -> Detections:
    """Fill each unknown attribute from the teacher's box of that object."""
    if not len(found):
        return objects
    overlaps = box_iou(objects.xyxy, found.xyxy) * (objects.class_id[:, None] == found.class_id)
    own, theirs = objects.data["attributes"], found.data["attributes"][overlaps.argmax(1)]
    is_filled = np.isnan(own) & (overlaps.max(1) > 0.5)[:, None]
    return objects.with_data(attributes=np.where(is_filled, theirs, own))
