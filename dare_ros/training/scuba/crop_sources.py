"""Mix the rendered and the real hands that `scuba` trains on."""

from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from dare_ros.divers.detector import DIVER
from dare_ros.signs.tree import NONE
from dare_ros.simulation.signs import Random
from dare_ros.training.divers.real_frames import read_frames
from dare_ros.training.hand.labelled_scenes import PHOTO_SIZE
from dare_ros.training.real_diver import RealDiver
from dare_ros.training.scuba.divers_hands import TEST_FRAMES, DiversHands
from dare_ros.training.scuba.examples import WideCrop
from dare_ros.training.scuba.photographed_hands import PhotographedHands
from dare_ros.training.scuba.rendered_hands import RenderedHands
from onboard_common.images.frames import read_image
from onboard_common.images.scaling import resample
from onboard_common.training.detection.labels import true_boxes

POOL_SIZE = 3500  # the latest renders, which are used again because rendering is slow
FRESH_SHARE = 0.17  # of the renders that are drawn are new


@dataclass(frozen=True)
class SourceShares:
    """The share of the crops that each source gives."""

    rendered: float = 0.43
    in_rooms: float = 0.15
    pasted: float = 0.335
    # Nearly all of these show no sign. More of them would teach that no real glove ever does.
    divers_hands: float = 0.025
    no_hand: float = 0.06


SHARES = SourceShares()


class CropSources:
    """Draws wide crops from every source.

    Args:
        listing: The file `hands.json` that scripts/label_hands.py writes.
        divers: A YOLO or COCO export of divers, heads and hands. Only its training split is read.
        seed: Chooses the places of the backgrounds.
    """

    def __init__(self, listing: Path, divers: Path, seed: int) -> None:
        random = np.random.default_rng(seed)
        frames = [each for each in read_frames(divers, "train") if not each.path.match(TEST_FRAMES)]
        empty = [frame.path for frame in frames if not len(true_boxes(frame.objects, DIVER))]
        photos = [resample(read_image(path).bgr(), PHOTO_SIZE) for path in empty]
        self._render = RenderedHands(photos, RealDiver.all_in(frames))
        self._photographed = PhotographedHands.read(listing, random)
        self._divers = DiversHands.read(frames, random)
        self._underwater = [*self._divers.backgrounds, *(each[::2, ::2].copy() for each in photos)]
        self._no_hand = [*self._underwater, *self._photographed.beside_hands]
        self._pool: list[WideCrop] = []

    def __call__(self, random: Random) -> WideCrop:
        source = random.choice(5, p=astuple(SHARES))
        if source == 0:
            return self._rendered(random)
        if source == 1:
            return self._photographed.in_a_room(random)
        if source == 2:
            return self._photographed.pasted(self._underwater, random)
        if source == 3:
            return self._divers.hands[random.integers(len(self._divers.hands))]
        return WideCrop(self._no_hand[random.integers(len(self._no_hand))], {NONE}, has_hand=False)

    def _rendered(self, random: Random) -> WideCrop:
        if random.random() * POOL_SIZE > len(self._pool) or random.random() < FRESH_SHARE:
            self._pool = [*self._pool[-POOL_SIZE:], self._render(random)]
            return self._pool[-1]
        return self._pool[random.integers(len(self._pool))]
