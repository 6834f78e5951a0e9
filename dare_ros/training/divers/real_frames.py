"""Read real frames with boxed divers, heads and hands, and derive the labels that they lack."""

from pathlib import Path

import numpy as np
from sklearn.model_selection import GroupShuffleSplit

from dare_ros.divers.detector import (
    ATTRIBUTES,
    CLASSES,
    DIVER,
    HAND,
    HEAD,
    HEADING,
    PRONE,
    RAISED,
    UP,
)
from dare_ros.training.divers.data_sources import recording_of, source_of
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.errors import InputError
from onboard_common.images.frames import read_image
from onboard_common.training.box_labels import read_box_labels
from onboard_common.training.detection.labels import LabelledFrame, as_objects, share_inside

HELD_SHARE = 0.08  # the share of the recordings that is held back to set the thresholds
UPRIGHT = (0, -1)  # the direction of up in a level camera's image
# A hand is surely raised if it is within this many head heights below the middle of the head, and
# within twice as many to its side.
RAISED_DEPTH = 1.1


def with_attributes(objects: Detections, attributes: Array | float = np.nan) -> Detections:
    """Return the objects, each with those attributes. NaN is unknown, and is not trained on."""
    return objects.with_data(attributes=np.full((len(objects), ATTRIBUTES), attributes, np.float32))


def _implied_attributes(
    path: Path, diver: Array, heads: Array, hands: Array, aspect: float
) -> Array:
    """Return the attributes that a diver's boxes make plain, and NaN for the others.

    The boxes are in fractions of a picture whose width is `aspect` times its height. The camera is
    taken to be level.
    """
    known = np.full(ATTRIBUTES, np.nan, np.float32)
    sides = diver[2:] - diver[:2]
    width_to_height = aspect * sides[0] / sides[1]
    is_head_on_top = False
    if len(heads):
        across, down = ((heads[0, :2] + heads[0, 2:]) / 2 - diver[:2]) / sides
        is_head_on_top = down < 0.45 and abs(across - 0.5) < 0.25
    is_cut_below = diver[3] >= 0.98

    if source_of(path).is_from_behind:
        known[PRONE], known[HEADING.start] = 1, -0.6
    elif is_head_on_top and width_to_height < 1.6:
        known[UP], known[PRONE] = UPRIGHT, 0
        if len(hands):  # hands are seen from the front
            known[HEADING] = 1, 0
    elif width_to_height > 1.5 and not is_cut_below:
        known[PRONE] = 1
    elif width_to_height < 0.55:
        known[PRONE] = 0
    return known


def _is_raised(hands: Array, heads: Array, aspect: float) -> Array:
    """Return which hands (N, 4) are surely held up: those beside or just below a lone head."""
    if len(heads) != 1:
        return np.zeros(len(hands), bool)
    offsets = ((hands - heads)[:, :2] + (hands - heads)[:, 2:]) / 2 * (aspect, 1)
    across, down = offsets.T / (heads[0, 3] - heads[0, 1])
    return np.asarray((down < RAISED_DEPTH) & (np.abs(across) < 2 * RAISED_DEPTH))


def _labelled_parts(heads: Array, hands: Array, aspect: float) -> list[Detections]:
    """Return the heads and hands. Nobody labels raised hands, so those in doubt are ignored."""
    is_raised = _is_raised(hands, heads, aspect)
    upright = np.full(ATTRIBUTES, np.nan, np.float32)
    upright[UP] = UPRIGHT
    return [
        with_attributes(as_objects(heads, HEAD)),
        with_attributes(as_objects(hands, HAND)),
        with_attributes(as_objects(hands[is_raised], RAISED), upright),
        with_attributes(as_objects(hands[~is_raised], RAISED, ignored=True)),
    ]


def _objects(path: Path, divers: Array, heads: Array, hands: Array) -> Detections:
    width, height = read_image(path).size if len(divers) else (1, 1)
    if source_of(path).has_parts:
        objects = _labelled_parts(heads, hands, width / height)
    else:
        unlabelled = (as_objects(divers, each, ignored=True) for each in (HEAD, HAND, RAISED))
        objects = list(map(with_attributes, unlabelled))
    for diver in divers:
        own_heads, own_hands = (
            boxes[share_inside(boxes, diver[None])[:, 0] > 0.5] for boxes in (heads, hands)
        )
        known = _implied_attributes(path, diver, own_heads, own_hands, width / height)
        objects.append(with_attributes(as_objects(diver[None], DIVER), known))
    return Detections.concatenate(objects)


def read_frames(data: Path, split: str) -> list[LabelledFrame]:
    """Read one split of a YOLO or COCO export with the classes diver, head and hand."""
    names = CLASSES[:RAISED]
    images = read_box_labels(data, split, {name: [name] for name in names})
    if missing := [name for name in names if any(name not in image.boxes for image in images)]:
        raise InputError(f"{data}: the labels have no class {missing[0]}")
    return [
        LabelledFrame(image.path, _objects(image.path, *(image.boxes[name] for name in names)))
        for image in images
    ]


def hold_back(frames: list[LabelledFrame]) -> tuple[list[LabelledFrame], list[LabelledFrame]]:
    """Split the frames into those that train, and whole recordings that set the thresholds."""
    groups = [recording_of(frame.path) for frame in frames]
    if len(set(groups)) < 2:
        raise InputError("the divers' frames are of one recording; two or more are needed")
    splitter = GroupShuffleSplit(1, test_size=HELD_SHARE, random_state=0)
    training, held = next(splitter.split(groups, groups=groups))
    return [frames[row] for row in training], [frames[row] for row in held]
