"""An endless supply of training scenes: real frames moved, scaled, joined and pasted on."""

import tempfile
from dataclasses import dataclass

import cv2
import numpy as np

from nao_detector_ros.training.cutouts import Cutout, cut_out_robots, paste
from nao_detector_ros.training.datasets import LabelledFrame
from nao_detector_ros.training.decoys import draw_decoy
from nao_detector_ros.training.splits import sampling_weights
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.images.frames import read_image
from onboard_common.progress import track

WIDTH, HEIGHT = 640, 480
FULL_SIZE = np.array([WIDTH, HEIGHT] * 2, np.float32)
MAX_CUTOUTS = 1500
DECOYS = 300
PASTE_CHANCE, DECOY_CHANCE = 0.4, 0.2
MIN_SIDE = 12  # of 640; anything smaller is neither asked for nor held against a network
MIN_VISIBLE = 0.25


@dataclass(frozen=True)
class Scene:
    pixels: Array
    robots: Array
    unsure: Array


class SceneMaker:
    def __init__(self, frames: list[LabelledFrame]) -> None:
        self._frames = frames
        self._decoys = [draw_decoy(np.random.default_rng(seed)) for seed in range(DECOYS)]
        weights = sampling_weights(frames)
        self._cumulative = weights.cumsum()
        # Decoded once into a file, so memory does not grow with the data set.
        with tempfile.TemporaryFile() as file:
            self._images = np.asarray(
                np.memmap(file, np.uint8, "w+", shape=(len(frames), HEIGHT, WIDTH, 3))
            )
        self._cutouts: list[Cutout] = []
        cutout_weights: list[float] = []
        cv2.setRNGSeed(0)
        for index in track(
            np.random.default_rng(0).permutation(len(frames)).tolist(), "reading frames"
        ):
            image = cv2.resize(
                read_image(frames[index].path).bgr(), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA
            )
            self._images[index] = image
            if len(self._cutouts) < MAX_CUTOUTS:
                found = cut_out_robots(image, frames[index].robots * FULL_SIZE)
                self._cutouts += found
                cutout_weights += [weights[index]] * len(found)
        self._cutout_cumulative = np.cumsum(cutout_weights)

    def make(self, random: np.random.Generator, width: int = WIDTH, height: int = HEIGHT) -> Scene:
        pixels = np.empty((height, width, 3), np.uint8)
        # Some scenes are two frames side by side, which also puts robots before other walls.
        seam = int(width * random.uniform(0.3, 0.7)) if random.random() < 0.3 else width
        robots, unsure = [], []
        for left, right in ((0, seam), (seam, width)):
            if right > left:
                part = self._view(random, right - left, height)
                pixels[:, left:right] = part.pixels
                shift = np.array([left, 0, left, 0], np.float32)
                robots.append(part.robots + shift)
                unsure.append(part.unsure + shift)
        if random.random() < DECOY_CHANCE:
            _place(
                pixels, self._decoys[random.integers(DECOYS)], np.vstack(robots + unsure), random
            )
        if self._cutouts and random.random() < PASTE_CHANCE:
            for _ in range(random.integers(1, 4)):
                cutout = self._cutouts[_draw(self._cutout_cumulative, random)]
                robots.append(_place(pixels, cutout, np.vstack(robots + unsure), random))
        return Scene(pixels, np.vstack(robots), np.vstack(unsure))

    def _view(self, random: np.random.Generator, width: int, height: int) -> Scene:
        index = _draw(self._cumulative, random)
        frame = self._frames[index]
        zoom = np.exp(random.uniform(-0.45, 0.45)) * height / HEIGHT
        scale = zoom * np.exp(random.normal(0, 0.07, 2))
        slack = np.array([width, height]) - scale * (WIDTH, HEIGHT)
        shift = slack * random.uniform(0, 1, 2)
        if random.random() < 0.25:  # a lowered head leaves only legs in view
            shift[1] -= random.uniform(0, 0.3) * height
        if random.random() < 0.5:
            shift[0] += scale[0] * WIDTH
            scale[0] *= -1
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), random.normal(0, 3), 1)
        matrix = turn @ np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]], [0, 0, 1]])
        # Boxes count from a pixel's corner, warpAffine from its centre.
        centred = matrix.copy()
        centred[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5
        image = self._images[index]
        border = image[-1, random.integers(WIDTH)].tolist()
        # A shrunken scene takes single pixels, as the detector's own sampling does.
        blending = cv2.INTER_NEAREST if height < HEIGHT else cv2.INTER_LINEAR
        pixels = cv2.warpAffine(image, centred, (width, height), flags=blending, borderValue=border)
        robots, visible = _move_boxes(frame.robots * FULL_SIZE, matrix, width, height)
        unsure, _ = _move_boxes(frame.unsure * FULL_SIZE, matrix, width, height)
        sides = (robots[:, 2:] - robots[:, :2]).min(1)
        clear = (visible >= MIN_VISIBLE) & (sides >= MIN_SIDE * height / HEIGHT)
        return Scene(pixels, robots[clear], np.vstack([unsure, robots[~clear & (visible > 0)]]))


def _place(pixels: Array, cutout: Cutout, taken: Array, random: np.random.Generator) -> Array:
    """Paste it somewhere and return its box, or no box if it would hide a robot."""
    height, width = pixels.shape[:2]
    tall = height * np.exp(random.uniform(np.log(0.08), np.log(0.6)))
    wide = tall * cutout.pixels.shape[1] / cutout.pixels.shape[0] * random.uniform(0.85, 1.2)
    x = random.uniform(0, width)
    feet = min(tall * random.uniform(0.4, 1.3) + height * random.uniform(0, 0.6) ** 2, height)
    box = np.array([x - wide / 2, feet - tall, x + wide / 2, feet]).round().astype(int)
    inside: Array = box.clip(0, [width, height] * 2)[None].astype(np.float32)
    hidden = (
        (np.minimum(inside[:, 2:], taken[:, 2:]) - np.maximum(inside[:, :2], taken[:, :2]))
        .clip(0)
        .prod(1)
    )
    hides_another = (hidden > 0.35 * (taken[:, 2:] - taken[:, :2]).prod(1)).any()
    if (
        hides_another
        or (box_iou(inside, taken) > 0.25).any()
        or (inside[0, 2:] - inside[0, :2]).min() < 2
    ):
        return inside[:0]
    paste(pixels, cutout, box, random)
    return inside


def _draw(cumulative: Array, random: np.random.Generator) -> int:
    return int(np.searchsorted(cumulative, random.random() * cumulative[-1]))


def _move_boxes(boxes: Array, matrix: Array, width: int, height: int) -> tuple[Array, Array]:
    """The moved boxes, clipped, and the share of each that is still in view."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2 @ matrix[:, :2].T + matrix[:, 2]
    # As the bounds of an ellipse: a robot does not fill its box's corners.
    halves = np.sqrt(((boxes[:, 2:] - boxes[:, :2]) / 2) ** 2 @ (matrix[:, :2] ** 2).T)
    clipped = np.hstack([centres - halves, centres + halves]).clip(0, [width, height] * 2)
    visible = (clipped[:, 2:] - clipped[:, :2]).prod(1) / (4 * halves.prod(1))
    return clipped.astype(np.float32), visible
