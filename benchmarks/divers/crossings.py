"""Two rendered divers cross before the camera, and the tracker must not mix up their ids."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.divers.identity import Tracked, identity_counts, idf1
from dare_ros.divers.findings import Diver
from dare_ros.divers.track import TrackerSettings
from dare_ros.divers.tracker import DiverTracker
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.tree import NONE
from dare_ros.simulation.dive import BASELINE, FOCAL, clear_water, stereo_cameras
from dare_ros.simulation.scenes import CENTRE, HEIGHT, WIDTH, UnderwaterScene
from dare_ros.simulation.swim import Swimmer
from dare_ros.stereo.ranging import RangeEstimator
from onboard_common.arrays import Array
from onboard_common.images.frames import Frame
from onboard_common.progress import track
from onboard_common.simulation.raycast import trace
from onboard_common.simulation.shapes import turn

RATE = 8  # frames a second
SECONDS = 6.0
SCALE = 0.5  # of the renderer's 640x480, for speed
MASK_STEP = 4  # pixels
# The tracker with one mechanism taken out.
ABLATIONS = {
    "No refusal of close matches": TrackerSettings(margin=-math.inf),
    "No colours": TrackerSettings(colour_noise=math.inf),
    "No shape": TrackerSettings(shape_noise=math.inf),
    "No range": TrackerSettings(range_noise=math.inf),
    "No longer life while hidden": TrackerSettings(max_hidden=TrackerSettings.max_unseen),
    "No slower learning in a crowd": TrackerSettings(crowded_memory=TrackerSettings.memory),
}

_Seen = tuple[Sequence[Diver], Array, Array]  # the divers found, the picture and the true boxes


def crossing(seed: int) -> Iterator[UnderwaterScene]:
    """Yield the frames of one crossing, in which the camera sways.

    The second diver is 0.6 to 1.6 m before or behind the first, who hovers or swims the other way.
    In a third of the crossings they turn back where they meet, which motion alone cannot tell.
    """
    random = np.random.default_rng([seed, 7])
    near = random.uniform(2.2, 4.0)
    depths = random.permutation([near, near + random.uniform(0.6, 1.6)])
    heights, side = random.normal(0, 0.15, 2), random.choice([-1, 1])
    reaches = side * np.array([-1.3, 1.6] if random.random() < 0.5 else [0, 2.4])
    turns_back, water = random.random() < 1 / 3, clear_water(random, near)

    def places(time: float) -> Array:
        share = 1 - 2 * time / SECONDS
        across = reaches * (abs(share) if turns_back else share) - reaches.mean() * turns_back
        return np.column_stack([across, heights, depths])

    swimmers = [Swimmer(2 * seed + row, place) for row, place in enumerate(places(-4))]
    for time in np.arange(-4 * RATE, SECONDS * RATE) / RATE:  # they get under way unseen
        for swimmer, place in zip(swimmers, places(time), strict=True):
            swimmer.move((place - swimmer.place) * RATE, 1 / RATE)
        if time >= 0:
            sway = turn(x=2 * math.sin(1.1 * time + seed), y=4 * math.sin(0.9 * time + 2 * seed))
            divers = [each.figure(time).moved(sway) for each in swimmers]
            yield UnderwaterScene(NONE, divers, [], water, FOCAL, BASELINE)


def visible_boxes(scene: UnderwaterScene) -> Array:
    """Return the box (divers, 4) of what is seen of each diver. A hidden diver's is empty."""
    size = (WIDTH // MASK_STEP, HEIGHT // MASK_STEP)
    owner = trace(scene.body, size, scene.focal / MASK_STEP, tuple(CENTRE / MASK_STEP))[-1]
    ends = np.cumsum(
        [0, *(sum(len(part.capsules) for part in each.parts) for each in scene.divers)]
    )
    boxes = np.zeros((len(scene.divers), 4))
    for row, box in enumerate(boxes):
        y, x = np.nonzero((ends[row] <= owner) & (owner < ends[row + 1]))
        if len(x):
            box[:] = x.min(), y.min(), x.max() + 1, y.max() + 1
    return boxes * MASK_STEP


def _track_ids(frames: list[_Seen], settings: TrackerSettings, min_score: float) -> Counter[str]:
    tracker, tracked = DiverTracker(settings), []
    for index, (divers, picture, truth) in enumerate(frames):
        listed = tracker.update(divers, picture, index * 10**9 // RATE, min_score)
        tracked.append(Tracked([each for each in listed if each.score >= min_score], truth))
    return identity_counts(tracked)


def _look_at(model: Classifier, seed: int) -> dict[str, list[_Seen]]:
    """Detect and place the divers of one crossing, as the observer does before it tracks them."""
    width, cameras = round(WIDTH * SCALE), stereo_cameras(SCALE)
    random, ranges = np.random.default_rng(seed), RangeEstimator()
    frames: dict[str, list[_Seen]] = {"Stereo": [], "One camera": []}
    for scene in crossing(seed):
        left, right = (
            scene.photograph(random, is_right, width=width, oversampling=1)
            for is_right in (False, True)
        )
        divers, truth = model.find(Frame(left)).divers, SCALE * visible_boxes(scene)
        ranges.begin(Frame(left), Frame(right), cameras)
        frames["Stereo"].append((ranges.place_divers(divers, model.diver_threshold), left, truth))
        frames["One camera"].append((divers, left, truth))  # the tracker ignores estimated ranges
    return frames


def crossing_rows(model: Classifier, seeds: range, ablate: bool) -> Iterator[list[object]]:
    """Yield the rig, the tracker, crossings in which an id passed, identity switches and IDF1."""
    variants = {"As shipped": TrackerSettings()} | (ABLATIONS if ablate else {})
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for seed in track(seeds, "crossings"):
        for rig, frames in _look_at(model, seed).items():
            for name, settings in variants.items():
                totals[rig, name].update(_track_ids(frames, settings, model.diver_threshold))
    for (rig, name), counts in totals.items():
        yield [rig, name, int(counts["passed"]), counts["switches"], f"{idf1(counts):.3f}"]
