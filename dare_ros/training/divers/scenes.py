"""The detector's training scenes: real and rendered divers and people, at every scale and roll."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import cv2
import numpy as np

from dare_ros.divers.detector import DIVER, HAND
from dare_ros.simulation.signs import Random
from dare_ros.simulation.water import Water
from dare_ros.training.divers import people
from dare_ros.training.divers.cutouts import DiverCutout
from dare_ros.training.divers.data_sources import source_of
from dare_ros.training.divers.pools import draw_pool
from dare_ros.training.divers.real_frames import with_attributes
from dare_ros.training.divers.rendered_frames import gloved_frame, rendered_frame
from dare_ros.training.divers.views import random_warp, warped_scene
from dare_ros.training.hand.labelled_scenes import PHOTO_SIZE
from dare_ros.training.real_diver import RealDiver
from dare_ros.training.underwater_augmentation import degrade_underwater
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.images.frames import read_image
from onboard_common.images.scaling import resample
from onboard_common.training.detection.degradation import shift_colours
from onboard_common.training.detection.labels import LabelledFrame, as_objects, true_boxes
from onboard_common.training.detection.scenes import Scene

Labelled = tuple[Array, Detections]  # a BGR picture, and its objects in fractions of it


@dataclass(frozen=True)
class SceneSettings:
    """What all sources of scenes share. A share is a probability."""

    usual_zooms: tuple[float, float] = (0.75, 1.25)
    """The zooms of a scene that is not enlarged."""
    usual_roll: float = 4.0
    """The standard deviation, in degrees, of the roll of a scene that is not rolled on purpose."""
    hand_pixels: int = 22
    """The length of the smallest hand that blur must leave readable."""
    recoloured_share: float = 0.3
    """The share of scenes whose colours are changed wholly."""
    turbid_share: float = 0.14
    """The share of scenes that are made to look like a lake."""
    far_diver_share: float = 0.35
    """The share of photos into which far divers are pasted."""
    passing_diver_share: float = 0.15
    """The share of video frames in which a pasted diver passes before the real one."""
    rendered_pool_share: float = 0.2
    """The share of renders that have a pool behind them."""
    pools: int = 1000
    """The number of different pools. Each is drawn once, and shown at many zooms."""


SETTINGS = SceneSettings()


@dataclass(frozen=True)
class Source:
    """One kind of picture, and how it is shown."""

    make: Callable[[Random], Labelled]
    share: float
    """Its share of all scenes."""
    near_share: float
    """The share of its scenes that are enlarged, as if the diver had come near."""
    max_zoom: float
    rolled_share: float
    """The share of its scenes that roll by more than a few degrees."""
    paste: Callable[[Scene, Random], None] | None = None
    """Pastes more divers into the scene."""
    repeats: float = 1.0
    """How often each of its stored scenes is drawn in training, relative to other sources'."""

    def clear_scene(self, size: tuple[int, int], random: Random) -> Scene:
        """Return a picture of this source, zoomed, shifted and rolled into `size`."""
        picture, objects = self.make(random)
        matrix = random_warp(picture, objects, size, self._zoom(random), self._roll(random), random)
        return warped_scene(picture, objects, matrix, size, random)

    def scene(self, size: tuple[int, int], random: Random) -> Scene:
        """Return a scene as a network sees it: degraded, and with its contrast normalised."""
        scene = self.clear_scene(size, random)
        if self.paste:
            self.paste(scene, random)
        pixels = scene.pixels
        if random.random() < SETTINGS.recoloured_share:
            pixels = shift_colours(pixels, random)
        if random.random() < SETTINGS.turbid_share:
            pixels = _turbid(pixels, random)
        return replace(scene, pixels=degrade_underwater(pixels, random, SETTINGS.hand_pixels))

    def _zoom(self, random: Random) -> float:
        low, high = SETTINGS.usual_zooms
        if random.random() < self.near_share:
            low, high = high, self.max_zoom
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    def _roll(self, random: Random) -> float:
        """Return a roll in degrees."""
        if random.random() >= self.rolled_share:
            return random.normal(0, SETTINGS.usual_roll)
        return float(random.uniform(-1, 1) * random.choice([45, 180], p=(0.4, 0.6)))


def choose(sources: Sequence[Source], random: Random) -> Source:
    """Draw one of the sources by their shares."""
    shares = np.array([source.share for source in sources])
    return sources[random.choice(len(shares), p=shares / shares.sum())]


def any_of(frames: Sequence[LabelledFrame]) -> Callable[[Random], Labelled]:
    """Return a function that reads one of the frames at random."""

    def make(random: Random) -> Labelled:
        frame = frames[random.integers(len(frames))]
        return read_image(frame.path).bgr(), frame.objects

    return make


def _turbid(picture: Array, random: Random) -> Array:
    """Return the picture as a lake leaves it: soft, faint, and coarsely compressed."""
    water = random.uniform((50, 110, 60), (150, 190, 150))
    clarity = random.uniform(0.25, 0.6)
    soft = cv2.GaussianBlur(picture, (0, 0), random.uniform(0.6, 2))
    desaturation = 0.4 * np.eye(3) + 0.2
    faint = cv2.transform(soft, np.column_stack([clarity * desaturation, (1 - clarity) * water]))
    quality = (cv2.IMWRITE_JPEG_QUALITY, int(random.integers(60, 95)))
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", faint, quality)[1], cv2.IMREAD_COLOR))


@cache
def _numbered_pool(seed: int) -> Array:
    return draw_pool(np.random.default_rng(seed))


def _any_pool(random: Random) -> Array:
    return _numbered_pool(int(random.integers(SETTINGS.pools)))


def _empty_pool(random: Random) -> Labelled:
    return _any_pool(random), with_attributes(as_objects(np.zeros((0, 4)), DIVER))


class DiverScenes:
    """The sources of scenes, from labelled underwater `frames` and labelled `people` in air.

    A source whose material is missing is left out.
    """

    def __init__(self, frames: Sequence[LabelledFrame], people: Sequence[LabelledFrame]) -> None:
        with_divers = [frame for frame in frames if len(true_boxes(frame.objects, DIVER))]
        self._empty = [frame for frame in frames if not len(true_boxes(frame.objects, DIVER))]
        self._videos = [frame for frame in with_divers if source_of(frame.path).has_parts]
        self._photos = [frame for frame in with_divers if not source_of(frame.path).has_parts]
        self._with_hands = [each for each in self._videos if len(true_boxes(each.objects, HAND))]
        self._people = people
        self._reefs = [resample(read_image(frame.path).bgr(), PHOTO_SIZE) for frame in self._empty]
        self._real_divers = RealDiver.all_in(frames)
        self._cutouts = [
            cutout
            for frame in with_divers
            for cutout in DiverCutout.all_in(read_image(frame.path).bgr(), frame.objects)
        ]

    def general_sources(self) -> list[Source]:
        """Return the sources of the scenes that are stored, and that both networks learn from."""
        videos, photos, empty = map(any_of, (self._videos, self._photos, self._empty))
        far, passing = self._paste_far_divers, self._paste_passing_diver
        # The numbers are `share`, `near_share`, `max_zoom` and `rolled_share`.
        sources_by_material = (
            (self._videos, Source(videos, 0.16, 0.55, 3.5, 0.15, passing, repeats=5)),
            (self._with_hands, Source(any_of(self._with_hands), 0.12, 0.9, 3.2, 0.08, repeats=4)),
            (self._photos, Source(photos, 0.12, 0.35, 3.0, 0.15, far, repeats=2)),
            (self._empty, Source(empty, 0.06, 0.35, 3.0, 0.15, far)),
            (True, Source(self._rendered, 0.21, 0.2, 2.5, 0.35)),
            (self._real_divers, Source(self._with_glove, 0.14, 0.25, 2.2, 0.4, repeats=0.7)),
            (self._people, Source(self._person_in_water, 0.10, 0.5, 3.0, 0.12, repeats=1.5)),
            (self._people, Source(any_of(self._people), 0.06, 0.7, 4.5, 0.12)),
            (True, Source(_empty_pool, 0.03, 0.5, 2.5, 0.3, repeats=1.5)),
        )
        return [source for material, source in sources_by_material if material]

    def pool_sources(self) -> list[Source]:
        """Return bare swimmers in pools, and empty pools. `fast` needs many more of both."""
        shown = partial(Source, near_share=0.5)
        swimmers = shown(self._swimmer_in_pool, share=0.8, max_zoom=3, rolled_share=0.12)
        empty = shown(_empty_pool, share=0.2, max_zoom=2.5, rolled_share=0.3)
        return [swimmers, empty] if self._people else [empty]

    def _rendered(self, random: Random) -> Labelled:
        pool = _any_pool(random) if random.random() < SETTINGS.rendered_pool_share else None
        return rendered_frame(random, self._reefs, pool)

    def _with_glove(self, random: Random) -> Labelled:
        return gloved_frame(random, self._real_divers[random.integers(len(self._real_divers))])

    def _any_person(self, random: Random) -> LabelledFrame:
        return self._people[random.integers(len(self._people))]

    def _person_in_water(self, random: Random) -> Labelled:
        background = random.choice(["pool", "reef", "open water"], p=(0.4, 0.2, 0.4))
        if background == "pool":
            water = _any_pool(random)
        elif background == "reef" and self._reefs:
            water = self._reefs[random.integers(len(self._reefs))]
        else:
            water = cv2.convertScaleAbs(Water.random(random, 2, SETTINGS.hand_pixels).backdrop)
        return people.in_water(self._any_person(random), water, people.any_dress, random)

    def _swimmer_in_pool(self, random: Random) -> Labelled:
        return people.in_water(self._any_person(random), _any_pool(random), people.swimwear, random)

    def _paste_far_divers(self, scene: Scene, random: Random) -> None:
        if self._cutouts and random.random() < SETTINGS.far_diver_share:
            for index in random.integers(len(self._cutouts), size=random.integers(1, 3)):
                self._cutouts[index].paste_into(scene, random)

    def _paste_passing_diver(self, scene: Scene, random: Random) -> None:
        if self._cutouts and random.random() < SETTINGS.passing_diver_share:
            for diver in true_boxes(scene.objects, DIVER)[:1]:
                cutout = self._cutouts[random.integers(len(self._cutouts))]
                cutout.paste_before(scene, diver, random)
