"""Render a body of capsules in front of a backdrop, with an optional floor.

The camera is at the origin and looks along z, with x to the right and y down. Rendering has two
passes. `trace` finds the nearest capsule at each pixel, and `_shade` then lights those pixels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onboard_common.arrays import Array
from onboard_common.compiling import compiled
from onboard_common.simulation.shapes import (
    ACROSS,
    ALONG,
    CENTRE,
    COLOUR,
    END,
    FACING,
    FIRST_MARK,
    GLOSS,
    LETTERING,
    LINE,
    MARK_COUNT,
    PAINT,
    RADIUS,
    RING,
    SHAPE,
    SQUARE,
    START,
    Body,
)

NEAREST = 0.08  # metres; nearer surfaces are not drawn
FAR = 1e3  # metres; the depth of a pixel that shows no capsule
MIN_FLOOR_SLOPE = 0.01  # rays that meet the floor at a flatter angle show the backdrop
LIGHT_WRAP = 0.2  # lets diffuse light reach a little around a surface's dark side
HIGHLIGHT_SHARPNESS = 16  # the exponent of the Blinn-Phong highlight
MARK_WOBBLE = 0.005  # metres by which creases of strength 1 displace a mark

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Light:
    """One distant light, and the haze of the water or air."""

    colour: Array  # the BGR of a white surface in full light, from 0 to 255
    direction: Array  # a unit vector toward the light
    ambient: float  # the share of the light that reaches every surface, from 0 to 1
    haze: Array  # the BGR that a far surface fades to
    fading: float  # the attenuation coefficient, per metre
    creases: float = 0.0  # how wrinkled the surfaces and marks look; 0 is smooth


@dataclass(frozen=True)
class Floor:
    """An endless textured plane."""

    down: Array  # its unit normal, pointing away from the camera
    distance: float  # metres from the camera
    texture: Array  # a float32 BGR picture, which is tiled
    texels: float  # pixels of the texture per metre
    origin: tuple[float, float] = (0.0, 0.0)  # the texel under the camera


def trace(
    body: Body, size: Sequence[int], focal: float, centre: tuple[float, float]
) -> tuple[Array, Array, Array, Array]:
    """Find the nearest capsule at each pixel of a picture whose `size` is (width, height).

    `focal` is the focal length and `centre` the principal point, in pixels. Four arrays are
    returned: x/z of each column's rays, shape (W,); y/z of each row's rays, shape (H,); the depth
    in metres, shape (H, W); and the index of the capsule, shape (H, W), or -1 where there is none.
    """
    width, height = size
    rays_x = (np.arange(width) + 0.5 - centre[0]) / focal
    rays_y = (np.arange(height) + 0.5 - centre[1]) / focal
    depth, owner = np.full((height, width), FAR), np.full((height, width), -1, np.int32)
    _cast(body.capsules, rays_x, rays_y, depth, owner)
    return rays_x, rays_y, depth, owner


def draw(
    picture: Array,
    body: Body,
    light: Light,
    floor: Floor | None,
    focal: float,
    centre: tuple[float, float],
) -> None:
    """Render into `picture`, which is float32 BGR and already holds the backdrop."""
    rays_x, rays_y, depth, owner = trace(body, picture.shape[1::-1], focal, centre)
    # Compiled code cannot take dataclasses, so their fields are packed into arrays and tuples.
    if floor:
        plane = np.array([[*floor.down, floor.distance, floor.texels, *floor.origin]])
        _paint_floor(picture, owner, rays_x, rays_y, plane, floor.texture, light.fading)
    lamp = np.array([light.colour, light.direction, light.haze], float)
    air = (float(light.ambient), float(light.fading), float(light.creases))
    _shade(picture, depth, owner, rays_x, rays_y, body.capsules, body.marks, lamp, air)


@compiled(fastmath=True, inline="always")
def _at(table: Array, row: int, column: int) -> Triple:
    """Return the three values of a row that begin at `column`."""
    return table[row, column], table[row, column + 1], table[row, column + 2]


@compiled(fastmath=True, inline="always")
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled(fastmath=True, inline="always")
def _add(a: Triple, b: Triple, times: float) -> Triple:
    """Return a + times * b."""
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@compiled(fastmath=True, inline="always")
def _transmission(fading: float, z: float) -> float:
    """Return the share of light that crosses `z` metres of haze: a cheap exp(-fading * z)."""
    return 1 / (1 + fading * z / 4) ** 4


@compiled(fastmath=True)
def _span(rays: Array, a: Triple, b: Triple, axis: int, radius: float) -> tuple[int, int]:
    """Return the range of columns (axis 0) or rows (axis 1) that a capsule may cover."""
    low, high = FAR, -FAR
    for end in (a, b):
        for z in (max(end[2] - radius, NEAREST), max(end[2] + radius, NEAREST)):
            low, high = min(low, (end[axis] - radius) / z), max(high, (end[axis] + radius) / z)
    return int(np.searchsorted(rays, low)), int(np.searchsorted(rays, high))


@compiled(fastmath=True, error_model="numpy")
def _cast(capsules: Array, rays_x: Array, rays_y: Array, depth: Array, owner: Array) -> None:
    """Intersect the rays with each capsule, and keep the nearest hit in `depth` and `owner`.

    A ray is first intersected with the capsule's infinite cylinder. That gives the nearest point on
    the axis, which is clamped to the capsule's ends. The hit lies on the sphere around that point.
    """
    for index in range(len(capsules)):
        a, b = _at(capsules, index, START), _at(capsules, index, END)
        radius = capsules[index, RADIUS]
        axis = _add(b, a, -1.0)
        length2, start_along = _dot(axis, axis) + 1e-12, _dot(axis, a)
        outside = (_dot(a, a) - radius**2) * length2 - start_along**2
        left, right = _span(rays_x, a, b, 0, radius)
        top, bottom = _span(rays_y, a, b, 1, radius)
        for row in range(top, bottom):
            xs, depths, owners = rays_x[left:right], depth[row, left:right], owner[row, left:right]
            y = rays_y[row]
            # This loop has no branches, so that the compiler can vectorise it.
            for column in range(len(xs)):
                ray = (xs[column], y, 1.0)
                ray2, ray_along = _dot(ray, ray), _dot(ray, axis)
                square = length2 * ray2 - ray_along**2 + 1e-18
                half = length2 * _dot(ray, a) - start_along * ray_along
                on_tube = (half - math.sqrt(max(half**2 - square * outside, 0.0))) / square
                share = min(max((on_tube * ray_along - start_along) / length2, 0.0), 1.0)
                ball = _add(a, axis, share)
                middle = _dot(ray, ball)
                inside = middle**2 - ray2 * (_dot(ball, ball) - radius**2)
                z = (middle - math.sqrt(max(inside, 0.0))) / ray2
                is_hit = (inside > 0) & (z > NEAREST) & (z < depths[column])
                depths[column] = z if is_hit else depths[column]
                owners[column] = index if is_hit else owners[column]


@compiled(fastmath=True, error_model="numpy")
def _paint_floor(
    picture: Array,
    owner: Array,
    rays_x: Array,
    rays_y: Array,
    plane: Array,
    texture: Array,
    fading: float,
) -> None:
    """Paint the floor into the pixels that show no capsule. `plane` is as `draw` packs it."""
    rows, columns = texture.shape[:2]
    down_x, down_y, down_z = _at(plane, 0, 0)
    distance, texels, origin_u, origin_v = plane[0, 3], plane[0, 4], plane[0, 5], plane[0, 6]
    for row in range(len(rays_y)):
        for column in range(len(rays_x)):
            slope = down_x * rays_x[column] + down_y * rays_y[row] + down_z
            if owner[row, column] >= 0 or slope < MIN_FLOOR_SLOPE:
                continue
            z = distance / slope
            ahead = z * (down_y - down_z * rays_y[row])
            u = math.floor(z * rays_x[column] * texels + origin_u) % columns
            v = math.floor(ahead * texels + origin_v) % rows
            clear = _transmission(fading, z)
            for channel in range(3):
                behind = picture[row, column, channel]
                picture[row, column, channel] = behind + clear * (texture[v, u, channel] - behind)


@compiled(fastmath=True, inline="always")
def _wave(phase: float) -> float:
    """Approximate a sine wave of period 1 with parabolas, which is much cheaper."""
    part = 2 * (phase - math.floor(phase)) - 1
    return 4 * part * (1 - abs(part))


@compiled(fastmath=True, inline="always")
def _covers(marks: Array, mark: int, point: Triple, normal: Triple) -> bool:
    """Return whether a mark covers a point of a surface that has this normal."""
    if _dot(normal, _at(marks, mark, FACING)) <= 0:
        return False
    offset = _add(point, _at(marks, mark, CENTRE), -1.0)
    across, along = _at(marks, mark, ACROSS), _at(marks, mark, ALONG)
    u, v = _dot(offset, across) / _dot(across, across), _dot(offset, along) / _dot(along, along)
    shape, line = marks[mark, SHAPE], marks[mark, LINE]
    reach = math.sqrt(u * u + v * v) if shape == RING else max(abs(u), abs(v))
    if reach > 1:
        return False
    if shape == LETTERING:  # hash each cell of a grid to decide whether it is inked
        cell = math.floor(u * 11) * 7 + math.floor(v * 2.5) * 13 + line * 100
        return bool(_wave(cell * cell * 0.137) > -0.2)
    return bool(reach > 1 - line or (shape != RING and shape != SQUARE))


@compiled(fastmath=True, error_model="numpy")
def _shade(
    picture: Array,
    depth: Array,
    owner: Array,
    rays_x: Array,
    rays_y: Array,
    capsules: Array,
    marks: Array,
    lamp: Array,
    air: Triple,
) -> None:
    """Colour each pixel that shows a capsule, with its marks, the light and the haze."""
    ambient, fading, creases = air
    toward = _at(lamp, 1, 0)
    # A surface shines most where its normal lies halfway between the light and the camera.
    halfway = _add(toward, (0.0, 0.0, -1.0), 1.0)
    halfway = _add((0.0, 0.0, 0.0), halfway, 1 / math.sqrt(_dot(halfway, halfway)))
    for row in range(len(rays_y)):
        for column in range(len(rays_x)):
            index = owner[row, column]
            if index < 0:
                continue
            z = depth[row, column]
            point = (z * rays_x[column], z * rays_y[row], z)
            start = _at(capsules, index, START)
            axis, local = _add(_at(capsules, index, END), start, -1.0), _add(point, start, -1.0)
            share = min(max(_dot(local, axis) / (_dot(axis, axis) + 1e-12), 0.0), 1.0)
            normal = _add((0.0, 0.0, 0.0), _add(local, axis, -share), 1 / capsules[index, RADIUS])
            crease = (  # waves of arbitrary, unrelated frequencies look like wrinkled cloth
                _wave(19 * point[1] + 9 * z + 0.3 * _wave(13 * point[0])),
                _wave(23 * point[0] - 11 * z + 0.3 * _wave(17 * point[1])),
                0.0,
            )
            colour, first = _at(capsules, index, COLOUR), int(capsules[index, FIRST_MARK])
            for mark in range(first, first + int(capsules[index, MARK_COUNT])):
                if _covers(marks, mark, _add(point, crease, creases * MARK_WOBBLE), normal):
                    colour = _at(marks, mark, PAINT)
            normal = _add(normal, crease, creases)
            diffuse = max((1 - LIGHT_WRAP) * _dot(normal, toward) + LIGHT_WRAP, 0.0) ** 2
            lit = ambient + (1 - ambient) * diffuse
            highlight = min(max(_dot(normal, halfway), 0.0), 1.0) ** HIGHLIGHT_SHARPNESS
            shine = capsules[index, GLOSS] * highlight
            clear = _transmission(fading, z)
            for channel in range(3):
                surface = lamp[0, channel] * (colour[channel] * lit + shine)
                picture[row, column, channel] = clear * surface + (1 - clear) * lamp[2, channel]
