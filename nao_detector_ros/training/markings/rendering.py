"""Render a field from a robot's camera, with exact labels.

The carpet, the paint, the goals and the light are drawn. The room behind the field comes from real
frames, and the robots and balls are pasted on as they are for the detector. The numbers in the
functions are the ranges of the drawing's sizes and colours.
"""

import math
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from nao_detector_ros.detection.classes import ATTRIBUTE_NAMES
from nao_detector_ros.markings.grid import HEIGHT, WIDTH
from nao_detector_ros.training.data.compositor import log_uniform
from nao_detector_ros.training.data.scenes import SceneMaker
from nao_detector_ros.training.markings.layouts import CARPET, LINES, SPOTS, Layout, random_layout
from nao_detector_ros.training.markings.own_body import draw_own_body
from nao_detector_ros.training.markings.pictures import SIZE, MarkedPicture, marks_at
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.geometry.pose import OPTICAL_IN_BODY, Pose
from onboard_common.training.detection.scenes import SOURCE_COLUMNS, SOURCE_ROWS, Scene

Random = np.random.Generator

LAYOUTS = 12
OVERSAMPLING = 3  # rows for each row of the picture, since far lines are thinner than a pixel
NO_FIELD_CHANCE = 0.08  # that a picture shows only the room
OWN_BODY_CHANCE = 0.4  # that a view of carpet alone shows the robot's own feet and jersey
MAX_SUNLIT_CARPET = 190  # its mean level; in a brighter picture the lines would vanish
NEAR_PLANE = 0.1  # metres
MAX_MARK_RANGE = 11  # camera heights; a farther mark is too flat to be told, and is ignored


class FieldRenderer:
    """Draws labelled pictures. `rooms` are BGR strips, WIDTH wide, of what lies behind a field."""

    def __init__(self, rooms: Sequence[Array], objects: SceneMaker) -> None:
        random = np.random.default_rng(0)
        self._layouts = [random_layout(random) for _ in range(LAYOUTS)]
        self._rooms, self._objects = rooms, objects

    def __call__(self, random: Random) -> MarkedPicture:
        layout = self._layouts[random.integers(LAYOUTS)]
        room = self._rooms[random.integers(len(self._rooms))]
        if random.random() < NO_FIELD_CHANCE:
            return _room_alone(room, random)
        projection, camera = _random_camera(layout, random)
        from_ground = projection[:, [0, 1, 3]]
        plan = _seen_plan(layout, from_ground)
        pixels = _draw_ground(plan, from_ground, random)
        _add_room(pixels, plan[..., CARPET], room, random)
        scene = Scene(
            pixels,
            Detections.from_rows([], *ATTRIBUTE_NAMES).with_data(ignored=np.zeros(0, bool)),
            np.zeros((SOURCE_ROWS, SOURCE_COLUMNS), np.int32),
            uncovered=np.full((HEIGHT, WIDTH), 255, np.uint8),
        )
        assert scene.uncovered is not None
        _add_goals(scene.pixels, scene.uncovered, layout, projection, random)
        self._objects.add_objects(scene, random)
        if plan[..., CARPET].min() and random.random() < OWN_BODY_CHANCE:
            draw_own_body(scene.pixels, scene.uncovered, random)
        # The factor makes a line that is thinner than a pixel count in full.
        paint = cv2.multiply(plan[..., LINES], scene.uncovered, scale=3 / 255)
        marks = _seen_marks(layout, from_ground, camera, scene.uncovered)
        return MarkedPicture(
            _blurred(scene.pixels, random), np.dstack([paint, plan[..., CARPET]]), marks
        )


def _room_alone(room: Array, random: Random) -> MarkedPicture:
    """Return a part of the room, perhaps turned over, as a fallen or carried robot sees it."""
    width = min(round(len(room) * log_uniform(random, (0.7, 5))), WIDTH)
    left = random.integers(WIDTH - width + 1)
    part = np.rot90(room[:, left : left + width], random.integers(4) * (random.random() < 0.5))
    pixels = cv2.resize(np.ascontiguousarray(part), SIZE)
    no_marks = marks_at(np.zeros((0, 2)), np.zeros(0), np.zeros(0, bool))
    return MarkedPicture(pixels, np.zeros((HEIGHT, WIDTH, 2), np.uint8), no_marks)


def _random_camera(layout: Layout, random: Random) -> tuple[Array, Pose]:
    """Return a projection matrix (3, 4) from the field's frame to pixels, and the camera's pose."""
    height = random.uniform(0.42, 0.52) if random.random() < 0.8 else random.uniform(0.5, 1.1)
    is_lower = random.random() < 0.3
    pitch = math.radians(random.uniform(35, 70) if is_lower else random.uniform(-6, 26))
    yaw = random.uniform(0, math.tau)
    reach = np.array([layout.length, layout.width]) / 2 + layout.border - 0.1
    place = random.uniform(-reach, reach)
    if random.random() < 0.7:  # stand so that a mark is in view, since most of a field is bare
        distance = height * (random.uniform(0.4, 2) if is_lower else log_uniform(random, (2, 9)))
        heading = yaw + random.uniform(-0.5, 0.5)
        mark = layout.marks[random.integers(len(layout.marks)), :2]
        place = (mark - distance * np.array([np.cos(heading), np.sin(heading)])).clip(-reach, reach)
    body = Pose.from_angles((place[0], place[1], height), random.normal(0, 0.06), pitch, yaw)
    from_field = (body @ OPTICAL_IN_BODY).inverse()
    focal = random.uniform(500, 640) if random.random() < 0.8 else random.uniform(330, 500)
    matrix = np.array([[focal, 0, (WIDTH - 1) / 2], [0, focal, (HEIGHT - 1) / 2], [0, 0, 1]])
    return matrix @ np.column_stack([from_field.matrix(), from_field[:3]]), body


def _seen_plan(layout: Layout, from_ground: Array) -> Array:
    """Return the share, from 0 to 255, of each pixel that each of the plan's channels covers."""
    taller = np.array([[1, 0, 0], [0, OVERSAMPLING, (OVERSAMPLING - 1) / 2], [0, 0, 1]])
    to_plan: Array = layout.to_texels @ np.linalg.inv(taller @ from_ground)
    size = (WIDTH, OVERSAMPLING * HEIGHT)
    seen = cv2.warpPerspective(
        layout.plan, to_plan, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )
    # Above the horizon, the homography shows the field behind the camera.
    across, down, constant = to_plan[2]
    left, right = (-(across * column + constant) / down for column in (0, WIDTH))
    if max(left, right) > 0:
        sky = [(0, -size[1]), (0, left + 1), (WIDTH, right + 1), (WIDTH, -size[1])]
        cv2.fillConvexPoly(seen, np.array(sky, np.int32), (0, 0, 0))
    sharp = cv2.LUT(seen, (3 * np.arange(256) - 255).clip(0, 255).astype(np.uint8))
    return cv2.resize(sharp, SIZE, interpolation=cv2.INTER_AREA)


@cache
def _noise(octaves: tuple[int, ...]) -> Array:
    """Return a square of noise with unit variance, from random grids of these sizes."""
    random, side = np.random.default_rng(len(octaves)), 512
    layers = (random.normal(0, 1, (each, each)).astype(np.float32) for each in octaves)
    noise = sum(cv2.resize(each, (side, side), interpolation=cv2.INTER_CUBIC) for each in layers)
    return np.asarray(noise / np.std(noise))


def _on_ground(texture: Array, texels: Array, from_ground: Array, random: Random) -> Array:
    """Return the view of a texture that tiles the ground, with `texels` (2,) to a metre."""
    turn = cv2.getRotationMatrix2D(random.uniform(-9, 9, 2).tolist(), random.uniform(0, 360), 1)
    matrix = np.vstack([texels[:, None] * turn, (0, 0, 1)]) @ np.linalg.inv(from_ground)
    rays = _pixel_grid() @ matrix.T.astype(np.float32)
    places = rays[..., :2] / np.maximum(rays[..., 2:], 0.02)
    maps = cv2.resize(places, SIZE) % np.float32(len(texture) - 1)
    return cv2.remap(texture, maps, None, cv2.INTER_LINEAR)  # type: ignore[call-overload,no-any-return]


@cache
def _pixel_grid() -> Array:
    """Return homogeneous pixel coordinates at a quarter of the size, as is enough for a texture."""
    rows, columns = 4 * np.indices((HEIGHT // 4, WIDTH // 4), np.float32) + 1.5
    return np.dstack([columns, rows, np.ones_like(rows)])


def _draw_ground(plan: Array, from_ground: Array, random: Random) -> Array:
    """Return the carpet with its paint, in uneven light."""
    hue = random.normal(122, 20) % 360
    hsv = np.array([[[hue, random.uniform(0.25, 0.9), random.uniform(0.2, 0.72)]]], np.float32)
    green = 255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0]
    white = random.uniform(min(green.max() + 45, 250), 270) * random.uniform(0.94, 1.0, 3)
    white += (green - white) * random.uniform(0, 0.6) ** 2  # worn paint lets the green through
    pile = _on_ground(
        _noise((64, 256, 512)), np.full(2, log_uniform(random, (60, 500))), from_ground, random
    )
    blotches = _on_ground(_noise((8, 16, 32, 64)), random.uniform(30, 120, 2), from_ground, random)
    carpet = 1 + random.uniform(0, 0.14) * pile + random.uniform(0, 0.08) * blotches
    paint = cv2.max(plan[..., LINES], plan[..., SPOTS]) / np.float32(255)
    paint *= 1 - random.uniform(0, 0.25) * np.abs(pile).clip(0, 2) * (random.random() < 0.4)
    layers = cv2.merge([carpet * (1 - paint), paint])
    picture: Array = cv2.transform(layers, np.column_stack([green, white]))
    if random.random() < 0.45:
        picture *= _sunlight(from_ground, MAX_SUNLIT_CARPET / green.mean(), random)
    pixels = cv2.convertScaleAbs(picture)
    for _ in range(random.poisson(0.7)):
        _add_seam(pixels, green, random)
    return pixels


def _sunlight(from_ground: Array, max_gain: float, random: Random) -> Array:
    """Return gains (HEIGHT, WIDTH, 3) for patches and stripes of sun, with hard or soft edges."""
    texels = random.uniform(8, 40) * np.array([1, log_uniform(random, (1, 12))])
    waves = _on_ground(_noise((16, 32)), texels, from_ground, random) - random.uniform(-0.8, 1)
    sun = (waves * log_uniform(random, (2, 40))).clip(0, 1)
    shade = random.uniform(0.35, 0.9) * np.array([random.uniform(1, 1.2), 1, 1])
    glare = min(random.uniform(1.1, 2.3), max_gain) * np.array(
        [random.uniform(0.85, 1.3), 1, random.uniform(1, 1.3)]
    )
    return cv2.transform(sun, np.column_stack([glare - shade, shade]))


def _add_seam(pixels: Array, green: Array, random: Random) -> None:
    """Draw a seam, a cable or a strip of coloured tape, none of which is a line."""
    start, end = random.uniform((-WIDTH, 0), (2 * WIDTH, HEIGHT), (2, 2)).astype(int).tolist()
    is_tape = random.random() < 0.3
    tape = random.permutation([random.uniform(0, 60), *random.uniform(0, 200, 2)])
    colour = tape if is_tape else green * random.uniform(0.5, 1.3)
    cv2.line(pixels, start, end, colour.tolist(), int(random.integers(1, 6)), cv2.LINE_AA)


def _add_room(pixels: Array, carpet: Array, room: Array, random: Random) -> None:
    """Fill all that is not carpet with a room, whose lower edge follows the carpet's."""
    if carpet.min() == 255:
        return
    edge = HEIGHT - carpet.sum(0, np.float32) / 255
    zoom = log_uniform(random, (0.8, 2.4))
    if random.random() < 0.5:  # otherwise the room is level, and the carpet hides some of it
        edge = np.full(WIDTH, edge.max(), np.float32)
    rows = len(room) - 1 - (edge - np.arange(HEIGHT, dtype=np.float32)[:, None]) / np.float32(zoom)
    columns = np.arange(WIDTH, dtype=np.float32) / zoom + random.uniform(0, 2 * WIDTH)
    maps = np.tile(columns.astype(np.float32), (HEIGHT, 1)), rows
    behind = cv2.remap(room, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    if random.random() < 0.35:  # bare floor, or a low barrier
        colour = random.uniform(30, 240) * random.uniform(0.75, 1.1, 3)
        colour[1] = min(colour[1], colour[[0, 2]].max())
        behind[rows > len(room) - log_uniform(random, (6, 120))] = colour.clip(0, 255)
    weights = carpet.astype(np.float32)
    pixels[:] = cv2.blendLinear(pixels, behind, weights, 255 - weights)


def _add_goals(
    pixels: Array, uncovered: Array, layout: Layout, projection: Array, random: Random
) -> None:
    """Draw both goals. Their bars lie on the carpet or cross it, and look much like lines."""
    half, top, depth = random.uniform((0.7, 0.7, 0.3), (0.85, 0.95, 0.55))
    colour = np.full(3, random.uniform(150, 255)) * (1 if random.random() < 0.85 else (0.2, 0.9, 1))
    frame_radius, mesh = random.uniform(0.008, 0.03), random.uniform(0.05, 0.12)
    net_colour = np.full(3, random.uniform(40, 230)) if random.random() < 0.6 else None

    def bar(start: Sequence[float], end: Sequence[float], radius: float, tint: Array) -> None:
        outline = _bar_outline(projection, np.array([(*start, 1), (*end, 1)]), radius)
        if outline is not None:
            cv2.fillConvexPoly(pixels, outline, tint.tolist(), cv2.LINE_AA, 3)
            if radius:
                cv2.fillConvexPoly(uncovered, outline, (0,), cv2.LINE_8, 3)

    for front in (-layout.length / 2 - 0.03, layout.length / 2 + 0.03):
        back = front + math.copysign(min(depth, layout.border), front)
        if net_colour is not None:
            for y in np.arange(-half, half, mesh).tolist():
                bar((back, y, 0), (back, y, top), 0, net_colour)
            for z in np.arange(0, top, mesh).tolist():
                bar((back, -half, z), (back, half, z), 0, net_colour)
        bar((back, -half, frame_radius), (back, half, frame_radius), frame_radius, colour)
        for y in (-half, half):
            bar((front, y, frame_radius), (back, y, frame_radius), frame_radius, colour)
            bar((back, y, 0), (back, y, top), frame_radius, colour)
            bar((front, y, 0), (front, y, top), 0.05, colour)
        bar((front, -half, top), (front, half, top), 0.05, colour)


def _bar_outline(projection: Array, ends: Array, radius: float) -> Array | None:
    """Return the corners (4, 2), in eighths of a pixel, of a bar between homogeneous `ends`."""
    far, near = sorted(ends @ projection.T, key=lambda point: -point[2])
    if far[2] < 3 * NEAR_PLANE:
        return None
    if near[2] < NEAR_PLANE:
        near = near + (far - near) * (NEAR_PLANE - near[2]) / (far[2] - near[2])
    start, end = far[:2] / far[2], near[:2] / near[2]
    focal = np.linalg.norm(np.cross(projection[0, :3], projection[2, :3]))
    aside = (end - start)[::-1] * (1, -1) * radius * focal / (np.linalg.norm(end - start) + 1e-6)
    corners = [
        start - aside / far[2],
        start + aside / far[2],
        end + aside / near[2],
        end - aside / near[2],
    ]
    return np.asarray(8 * np.array(corners), np.int32)


def _seen_marks(layout: Layout, from_ground: Array, camera: Pose, uncovered: Array) -> Detections:
    """Return the marks in view. Those that are hidden or far away are ignored."""
    projected = np.column_stack([layout.marks[:, :2], np.ones(len(layout.marks))]) @ from_ground.T
    is_ahead = projected[:, 2] > NEAR_PLANE
    marks, points = layout.marks[is_ahead], projected[is_ahead, :2] / projected[is_ahead, 2:] + 0.5
    columns, rows = points.clip(0, np.subtract(SIZE, 1)).astype(int).T
    is_far = np.linalg.norm(marks[:, :2] - camera[:2], axis=1) > MAX_MARK_RANGE * camera.z
    return marks_at(points, marks[:, 2], is_far | (uncovered[rows, columns] == 0))


def _blurred(pixels: Array, random: Random) -> Array:
    """Return the picture as a lens shows it, and at times as a turning head does."""
    pixels = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.4, 1.4))
    if random.random() < 0.3:
        smear = 2 * random.integers(0, (9, 4)) + 1
        pixels = cv2.blur(pixels, smear.tolist())
    return pixels
