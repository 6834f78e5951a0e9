"""The divers in one frame, and whose each head and hand is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dare_ros.divers.detector import DIVER, HAND, HEAD, HEADING, PRONE, RAISED, UP
from dare_ros.stereo.position import Position
from onboard_common.arrays import Array, Box
from onboard_common.detection.boxes import centre_of
from onboard_common.detection.detections import Detections
from onboard_common.detection.heatmap import sigmoid
from onboard_common.detection.tracker import match_greedily

# The faintest boxes that are of use.
MIN_DIVER_SCORE, MIN_HEAD_SCORE, MIN_HAND_SCORE, MIN_RAISED_SCORE = 0.15, 0.3, 0.25, 0.1
MIN_SHARE_OF_BEST = 0.3  # of a diver's best raised hand, for another to be read
PLAINLY_RAISED = 0.35  # a box's score
MAX_RAISED = 3  # a diver, and two more that may be idle
PART = 0.8  # a far fainter box with this share inside a diver's shows a part of them
PLAIN_AXIS = 0.75  # the length of a diver's `up`
HAND_TO_HEAD = 0.75  # their usual ratio of sizes
REACH = 0.7  # hand sizes by which a hand's centre may lie outside its diver's box
CLOSE_UP_SIDE, CLOSE_UP_SHARE = 160, 0.68  # no camera is so small; a hand's share of its sides
CLEAR_OWNER = 0.4  # by how much a hand must fit one diver better than the next


@dataclass(frozen=True)
class RaisedHand:
    """A hand held as if to sign, or two that touch."""

    box: Box
    score: float
    up: tuple[float, float] = (0.0, -1.0)  # its diver's, in the picture; shorter where unsure
    may_be_idle: bool = False  # it was found as a hand, and not as a raised one

    @property
    def is_plain(self) -> bool:
        return self.score >= PLAINLY_RAISED and not self.may_be_idle

    @property
    def roll(self) -> float:
        """Radians by which its diver leans clockwise."""
        return math.atan2(self.up[0], -self.up[1])


@dataclass(frozen=True)
class Diver:
    box: Box  # x0, y0, x1, y1 in pixels of the left image
    score: float
    head: Box | None = None
    up: tuple[float, float] = (0.0, 0.0)  # as a RaisedHand's
    # The way they face, as (toward the camera, to the right); shorter than 1 where unsure.
    heading: tuple[float, float] = (0.0, 0.0)
    prone: float = 0.0  # the probability of lying level, turned away
    position: Position = field(default_factory=Position)
    track_id: int | None = None  # None in a still picture
    is_turning: bool = False


@dataclass(frozen=True)
class InView:
    divers: Sequence[Diver] = ()
    hands: Sequence[tuple[Box, float]] = ()  # every hand, with its score
    raised: Sequence[RaisedHand] = ()


def size_of(box: Box) -> float:
    """The side of a square of the same area."""
    return math.sqrt(max(box[2] - box[0], 1) * max(box[3] - box[1], 1))


def share_in(box: Box, other: Box) -> float:
    """The share of the box that lies inside the other."""
    width = min(box[2], other[2]) - max(box[0], other[0])
    height = min(box[3], other[3]) - max(box[1], other[1])
    return max(width, 0) * max(height, 0) / size_of(box) ** 2


def _gap(point: tuple[float, float], box: Box) -> float:
    x, y = point
    return math.hypot(max(box[0] - x, x - box[2], 0), max(box[1] - y, y - box[3], 0))


def _of_class(found: Detections, class_id: int, least: float = 0) -> list[tuple[Box, float, Array]]:
    own = found[(found.class_id == class_id) & (found.score >= least)]
    boxes = map(tuple, own.xyxy.tolist())
    return list(zip(boxes, own.score.tolist(), own.data["attributes"], strict=True))


def _head_cost(head: Box, diver: Box, up: Array) -> float:
    """Small for a head of the usual size at the top of the diver."""
    expected = centre_of(diver) + 0.35 * up * (diver[2] - diver[0], diver[3] - diver[1])
    misplaced = math.dist(centre_of(head), expected) / size_of(diver)
    return misplaced + 0.4 * abs(math.log(size_of(head) / size_of(diver) / 0.3))


def close_up_of(picture: Array) -> list[RaisedHand]:
    """The hand that a tiny picture is taken to show; none for a camera's frame."""
    size = np.array(picture.shape[1::-1])
    if size.max() >= CLOSE_UP_SIDE:
        return []
    corners = np.outer((1 - CLOSE_UP_SHARE, 1 + CLOSE_UP_SHARE), size / 2)
    return [RaisedHand(tuple(corners.ravel().tolist()), 1.0)]


def min_scores(listed: float = 1) -> tuple[float, float, float, float]:
    """For `DiverDetector.detect`, where divers and hands down to `listed` are to be listed."""
    return (
        min(listed, MIN_DIVER_SCORE),
        MIN_HEAD_SCORE,
        min(listed, MIN_HAND_SCORE),
        MIN_RAISED_SCORE,
    )


def assemble(found: Detections, any_hand: bool = False) -> InView:
    """From what `DiverDetector` found. With `any_hand`, every hand counts as raised."""
    bodies, heads = _of_class(found, DIVER), _of_class(found, HEAD)
    bodies = [
        body
        for body in bodies
        if not any(
            score > 2 * body[1] and share_in(body[0], box) > PART for box, score, _ in bodies
        )
    ]
    pairs = match_greedily(
        (_head_cost(head, box, attributes[UP]) - score - head_score / 2, body, index)
        for body, (box, score, attributes) in enumerate(bodies)
        for index, (head, head_score, _) in enumerate(heads)
        if _gap(centre_of(head), box) < size_of(head) / 4
    )
    head_of = {body: heads[index][0] for _, body, index in pairs}
    divers = []
    for body, (box, score, attributes) in enumerate(bodies):
        heading = tuple(attributes[HEADING].tolist())
        up, prone = tuple(attributes[UP].tolist()), sigmoid(attributes[PRONE])
        divers.append(Diver(box, score, head_of.get(body), up, heading, prone))
    raised = [
        RaisedHand(box, score, tuple(attributes[UP].tolist()))
        for box, score, attributes in _of_class(found, RAISED)
    ]
    raised += [
        RaisedHand(box, score, tuple(attributes[UP].tolist()), may_be_idle=True)
        for box, score, attributes in (_of_class(found, HAND, MIN_HAND_SCORE) if any_hand else ())
        if all(hand.score < score / 2 or _gap(centre_of(box), hand.box) for hand in raised)
    ]
    return InView(divers, [each[:2] for each in _of_class(found, HAND)], raised)


def _hand_cost(hand: Box, diver: Diver) -> float:
    """Small for a hand within the diver's box, near their head and of a size with it."""
    centre, size = centre_of(hand), size_of(hand)
    outside = _gap(centre, diver.box) / size
    if outside > REACH or size > 0.9 * size_of(diver.box):
        return math.inf
    if diver.head is None:
        return 2 * outside + 1.5
    head = size_of(diver.head)
    distance = math.dist(centre, centre_of(diver.head)) / head
    return 2 * outside + 0.35 * distance + 1.5 * abs(math.log(size / head / HAND_TO_HEAD))


@dataclass(frozen=True)
class Signer:
    """The raised hands of one diver, best first."""

    diver: Diver | None  # None for hands beside no diver
    hands: Sequence[RaisedHand]
    is_contested: bool = False  # another diver fits one of them nearly as well


def signers(view: InView) -> list[Signer]:
    owned: dict[int | None, list[tuple[RaisedHand, bool]]] = {}
    for hand in view.raised:
        costs = sorted((_hand_cost(hand.box, each), row) for row, each in enumerate(view.divers))
        (best, row), (second, _), *_ = [*costs, *[(math.inf, -1)] * 2]
        own = owned.setdefault(row if best < math.inf else None, [])
        is_weak = bool(own) and hand.score < MIN_SHARE_OF_BEST * own[0][0].score
        if len(own) < MAX_RAISED + 2 * hand.may_be_idle and not is_weak:
            own.append((hand, second - best < CLEAR_OWNER))
    found = []
    for owner, own in owned.items():
        diver = None if owner is None else view.divers[owner]
        hands = [_with_axis(hand, diver) for hand, _ in own]
        found.append(Signer(diver, hands, any(is_contested for _, is_contested in own)))
    return found


def _with_axis(hand: RaisedHand, diver: Diver | None) -> RaisedHand:
    """The mean of the hand's and the body's guesses, short where they disagree or the body's is."""
    body = diver.up if diver else hand.up
    x, y = (np.mean([hand.up, body], 0) * min(math.hypot(*body) / PLAIN_AXIS, 1)).tolist()
    return replace(hand, up=(x, y))
