"""Real divers lifted out of plain water, to be shown before reefs, wrecks and other divers."""

from dataclasses import dataclass

import cv2
import numpy as np

from dare_ros.divers.detector import DIVER, HAND, HEAD, RAISED
from dare_ros.simulation.signs import Random
from dare_ros.training.divers.real_frames import with_attributes
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.training.detection.labels import as_objects, true_boxes
from onboard_common.training.detection.pasting import as_cutout, paste
from onboard_common.training.detection.scenes import Scene

MIN_CONTRAST = 4.5  # a diver must differ from the water by this many times its own unevenness
MIN_WIDTH = 25  # pixels; a narrower diver is not cut out
BORDER = 3  # pixels of water that are cut out around a diver
FAR_SIZES = (14, 120)  # the longer side of a far pasted diver, in pixels
PASSING_SIZES = (0.7, 1.5)  # the size of a passing diver, relative to the one whom they pass
MAX_ENLARGEMENT = 2.5


def _patch(scene: Scene, centre: Array, size: Array) -> Array:
    """Return the part of the scene that a box of that centre and size would cover."""
    x0, y0, x1, y1 = np.concatenate([centre - size / 2 - 4, centre + size / 2 + 4]).clip(0)
    return scene.pixels[int(y0) : int(y1), int(x0) : int(x1)]


@dataclass(frozen=True)
class DiverCutout:
    """One diver with a transparent background."""

    pixels: Array
    water: Array
    """The BGR colour of the water that was around them."""

    @classmethod
    def all_in(cls, picture: Array, objects: Detections) -> list["DiverCutout"]:
        """Cut out the whole divers in plain water. `objects` are in fractions of the picture."""
        height, width = picture.shape[:2]
        found = []
        for box in true_boxes(objects, DIVER):
            corners = (box * (width, height, width, height)).astype(int)
            x0, y0, x1, y1 = corners + BORDER * np.array([-1, -1, 1, 1])
            is_whole = min(x0, y0) >= 0 and x1 <= width and y1 <= height
            if is_whole and x1 - x0 >= MIN_WIDTH:
                found.append(cls._from_plain_water(picture[y0:y1, x0:x1].astype(np.float32)))
        return [cutout for cutout in found if cutout]

    @classmethod
    def _from_plain_water(cls, part: Array) -> "DiverCutout | None":
        """Subtract the background, which is interpolated between the left and the right edge."""
        sides = np.stack([part[:, :2].mean(1), part[:, -2:].mean(1)], 1)
        water = cv2.resize(cv2.blur(sides, (1, 9)), part.shape[1::-1])
        difference = np.abs(part - water).mean(2)
        rim = np.concatenate([difference[:2].ravel(), difference[-2:].ravel()])
        unevenness, contrast = np.quantile(rim, 0.8) + 1, np.quantile(difference, 0.9)
        if contrast <= MIN_CONTRAST * unevenness:
            return None
        alpha = np.interp(difference, (1.5 * unevenness, 0.55 * contrast), (0, 1))
        return cls(as_cutout(part, alpha), water.mean((0, 1)) + 10)

    def paste_into(self, scene: Scene, random: Random) -> None:
        """Paste this diver into the scene, as if they were far away."""
        length = np.exp(random.uniform(*np.log(FAR_SIZES)))
        size = self._size_at(length)
        # Amid coral nobody could tell a small diver, so the plainest of a few places is taken.
        places = random.uniform(0.05, 0.95, (3, 2)) * scene.pixels.shape[1::-1]
        centre = min(places, key=lambda at: float(cv2.meanStdDev(_patch(scene, at, size))[1].sum()))
        self._paste(scene, centre, size, np.array(cv2.mean(_patch(scene, centre, size))), random)

    def paste_before(self, scene: Scene, diver: Array, random: Random) -> None:
        """Paste this diver as if they swam past the box `diver`, and covered a part of it."""
        sides, last = diver[2:] - diver[:2], np.subtract(scene.pixels.shape[1::-1], 1)
        length = sides.max() * random.uniform(*PASSING_SIZES)
        size = self._size_at(min(length, MAX_ENLARGEMENT * max(self.pixels.shape)))
        offset = random.uniform((0.15, 0), (0.55, 0.3)) * random.choice([-1, 1], 2) * (sides + size)
        centre = np.clip((diver[:2] + diver[2:]) / 2 + offset, 0, last)
        self._paste(scene, centre, size, np.array(cv2.mean(scene.pixels)), random)

    def _size_at(self, length: float) -> Array:
        return np.multiply(self.pixels.shape[1::-1], length / max(self.pixels.shape[:2]))

    def _paste(
        self, scene: Scene, centre: Array, size: Array, water: Array, random: Random
    ) -> None:
        """Paste them turned and tinted by the new `water`. Their head and hands are ignored."""
        matrix: Array = cv2.getRotationMatrix2D((0, 0), random.normal(0, 25), 1)
        matrix[:, :2] *= size * (random.choice([-1, 1]), 1)
        matrix[:, 2] = centre - matrix[:, :2].sum(1) / 2
        around = water[:3] + 10
        box = paste(scene, self.pixels, matrix, around / self.water * random.uniform(0.6, 1.1))
        sides = box[2:] - box[:2]
        if sides.min() > 0:
            parts = [as_objects(box[None], each, ignored=True) for each in (HEAD, HAND, RAISED)]
            parts.append(as_objects(box[None], DIVER, bool(sides.max() < 0.55 * size.max())))
            scene.objects = Detections.concatenate([scene.objects, *map(with_attributes, parts)])
