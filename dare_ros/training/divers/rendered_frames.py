"""Render frames for the detector to train on, with exact boxes and attributes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dare_ros.divers.detector import DIVER, HAND, HEAD, RAISED, UP
from dare_ros.signs.crops import union
from dare_ros.signs.tree import NONE, POSES
from dare_ros.simulation.diver import Figure
from dare_ros.simulation.gloves import OTHER_GLOVES
from dare_ros.simulation.scenes import (
    CENTRE,
    HEIGHT,
    WHOLE_FRAME,
    WIDTH,
    UnderwaterScene,
    crowd_scene,
    random_scene,
)
from dare_ros.simulation.signs import FORMS, Random
from dare_ros.training.divers.real_frames import with_attributes
from dare_ros.training.hand.labelled_scenes import RenderedScene, regions
from dare_ros.training.real_diver import RealDiver
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_area
from onboard_common.detection.detections import Detections
from onboard_common.simulation.raycast import trace
from onboard_common.simulation.shapes import RADIUS, join, turn, unit
from onboard_common.training.detection.labels import as_objects, share_inside

LABELS = [*FORMS, *POSES, *[NONE] * 6]
OTHERS_SHARE = 0.33  # the share of the divers who wear no CADDIAN gloves
CROWD_SHARE = 0.38  # the share of the scenes that show several divers
SWIMMER_SHARE = 0.6  # the share of pool scenes with bare hands; half of those have a bare body
LEANING_SHARE = 0.15  # the share of the signing divers who are turned about their hand
RENDERED_WIDTH = 416  # pixels
MASK_STEP = 4  # the masks that give the boxes have one pixel for this many in each direction
MIN_LIMB_RADIUS = 0.0085  # thinner things are hoses, which a diver's box leaves out
CLEAR = 0.2  # a head or hand that fills less of its box is ignored in training
HIDDEN = 0.03  # one that fills less than this gets no label at all
MOST_HIDDEN = 0.8  # a diver is ignored if others cover more than this share of them
PARTS = 4  # a figure's parts are two hands, a head and the rest


def attributes_of(diver: Figure) -> Array:
    """Return the detector's attributes of a figure. A swimmer has no up in the picture."""
    up, forward = unit(diver.axes[:, 1]), unit(diver.axes[:, 2])
    is_swimming = diver.is_prone and abs(forward[1]) > abs(up[1])
    ahead = up if is_swimming else forward
    sight = unit(diver.head.capsules[0, :3] * (1, 0, 1))
    heading = unit((-ahead @ sight, ahead[0] * sight[2] - ahead[2] * sight[0]))
    upward = (np.nan,) * 2 if is_swimming else unit(up[:2])
    return np.array([*upward, *heading, diver.is_prone], np.float32)


def _visible_parts(boxes: Array, filled: Array, raised_count: int) -> list[Detections]:
    """Return a figure's hands, head and raised hands, from how much of each part's box is seen."""
    parts = [
        as_objects(boxes[part][None], class_id, ignored=filled[part] < CLEAR)
        for part, class_id in enumerate((HAND, HAND, HEAD))
        if filled[part] > HIDDEN
    ]
    if raised_count and filled[:raised_count].max() > HIDDEN:
        is_faint = filled[:raised_count].mean() < 0.6 * CLEAR
        parts.append(as_objects(np.array(regions(boxes[:raised_count])), RAISED, is_faint))
    return parts


def visible_objects(scene: UnderwaterScene) -> Detections:
    """Return the objects in the left view's pixels. A diver's box holds what is not hidden."""
    size = (WIDTH // MASK_STEP, HEIGHT // MASK_STEP)
    camera = size, scene.focal / MASK_STEP, tuple(CENTRE / MASK_STEP)
    *_, owner = trace(scene.body, *camera)
    ends = np.cumsum([len(part.capsules) for diver in scene.divers for part in diver.parts])
    is_solid = (owner >= 0) & (scene.body.capsules[owner, RADIUS] > MIN_LIMB_RADIUS)
    rows, columns = np.nonzero(is_solid)
    shown = np.searchsorted(ends, owner[is_solid], side="right")
    areas = np.bincount(shown, minlength=len(ends)) * MASK_STEP**2
    found = [with_attributes(as_objects(np.zeros((0, 4)), DIVER))]
    for index, diver in enumerate(scene.divers):
        is_own = shown // PARTS == index
        if not is_own.any():
            continue
        x, y = columns[is_own], rows[is_own]
        whole = np.array([[x.min(), y.min(), x.max() + 1, y.max() + 1]]) * MASK_STEP
        full = scene.boxes(diver.parts)
        seen = areas[PARTS * index :][:PARTS]
        filled = seen / box_area(full)
        hidden = 0.0
        if len(scene.divers) > 1:
            is_covered = trace(join(diver.parts), *camera)[-1][is_solid] >= 0
            hidden = 1 - is_own.sum() / max(is_covered.sum(), 1)
        is_faint = (seen.sum() < 500 and filled[-1] < 0.1) or hidden > MOST_HIDDEN
        parts = [as_objects(whole, DIVER, is_faint), *_visible_parts(full, filled, diver.raised)]
        found.append(with_attributes(Detections.concatenate(parts), attributes_of(diver)))
    objects = Detections.concatenate(found)
    return replace(objects, xyxy=objects.xyxy.clip(0, [WIDTH, HEIGHT] * 2))


def rendered_frame(
    random: Random, photos: Sequence[Array], pool: Array | None = None
) -> tuple[Array, Detections]:
    """Return a picture, and its objects in fractions of it.

    `photos` are backgrounds with no diver. A picture of a `pool` replaces the open water.
    """
    label = LABELS[random.integers(len(LABELS))]
    gloves = OTHER_GLOVES[random.integers(3)] if random.random() < OTHERS_SHARE else "caddian"
    if pool is not None and random.random() < SWIMMER_SHARE:
        gloves = "bare"
    if random.random() < CROWD_SHARE:
        scene = crowd_scene(random, photos, gloves)
    else:
        # Plain gloves are mostly in shapes that CADDIAN lacks, as a team's own signs are.
        is_own_sign = gloves != "caddian" and random.random() < 0.5
        scene = random_scene(NONE if is_own_sign else label, random, photos, gloves)
    if scene.held_up and random.random() < LEANING_SHARE:
        # The diver alone leans, so that their own axis is learnt and not only the light's.
        pivot, spin = scene.held_up[0].capsules[0, :3], turn(z=random.uniform(-180, 180))
        scene = replace(scene, divers=[scene.divers[0].moved(spin, pivot - spin @ pivot)])
    if pool is not None:
        water = replace(scene.water, backdrop=pool.astype(np.float32), floor=None)
        scene = replace(scene, water=water)
    return _pictured(scene, visible_objects(scene), random, photos)


def gloved_frame(random: Random, diver: RealDiver) -> tuple[Array, Detections]:
    """Return a real diver with a rendered hand, as `rendered_frame` does a rendered one."""
    scene = diver.signing(str(random.choice([*FORMS])), random)
    hands = scene.boxes(scene.held_up)
    added = [as_objects(hands, HAND), as_objects(np.array(regions(hands)), RAISED)]
    own = with_attributes(Detections.concatenate(added))
    own.data["attributes"][:, UP] = unit(scene.divers[0].axes[:2, 1])
    own.data["ignored"][:] = share_inside(own.xyxy, np.array([WHOLE_FRAME]))[:, 0] < 0.6
    real = diver.objects
    # The rendered hand may hide a real one.
    is_hidden = (share_inside(real.xyxy, hands) > 0.5).any(1) & (real.class_id >= HAND)
    objects = Detections.concatenate([real[~is_hidden], own])
    for row in np.flatnonzero(objects.class_id == DIVER)[:1]:
        objects.xyxy[row] = union(np.vstack([objects.xyxy[row], hands]))
    return _pictured(scene, objects, random, ())


def _pictured(
    scene: UnderwaterScene, objects: Detections, random: Random, photos: Sequence[Array]
) -> tuple[Array, Detections]:
    fractions = (objects.xyxy / ([WIDTH, HEIGHT] * 2)).clip(0, 1).astype(np.float32)
    picture = RenderedScene(scene, photos).whole(RENDERED_WIDTH, random)
    return picture, replace(objects, xyxy=fractions)
