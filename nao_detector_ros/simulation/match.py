"""A rendered match, as the two cameras of a walking NAO see it, with true boxes and positions.

That NAO is called the observer. The field frame has x along the field and z up, and is also the
observer's odometry frame. Lengths are in metres, times in seconds and colours in BGR. The robots
are built from capsules, so no mesh is needed. No model is trained on these pictures.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import cv2
import numpy as np

from nao_detector_ros.simulation.ball import DARK, WHITE, BallState, Kick, roll
from onboard_common.arrays import Array
from onboard_common.geometry.camera import Camera
from onboard_common.geometry.pose import OPTICAL_IN_BODY, Pose
from onboard_common.simulation.raycast import Light, draw
from onboard_common.simulation.shapes import (
    END,
    RADIUS,
    RING,
    START,
    Body,
    Builder,
    join,
    turn,
    unit,
)

# The cameras' image size and focal length, in pixels.
WIDTH = 640
HEIGHT = 480
FOCAL = 590.0
CENTRE = (WIDTH / 2, HEIGHT / 2)
CAMERA = Camera(
    np.array([[FOCAL, 0, CENTRE[0] - 0.5], [0, FOCAL, CENTRE[1] - 0.5], [0, 0, 1]]),
    np.zeros(5),
    False,
    WIDTH,
    HEIGHT,
)
# The cameras' optical frames in the head, whose origin is the neck.
CAMERAS = {
    "top": Pose.from_angles((0.059, 0, 0.064), pitch=math.radians(1.2)) @ OPTICAL_IN_BODY,
    "bottom": Pose.from_angles((0.051, 0, 0.018), pitch=math.radians(39.7)) @ OPTICAL_IN_BODY,
}
NECK_HEIGHT = 0.435
STEP_RATE = 6  # radians of the walking cycle a second
MIN_PLAYER_DISTANCE = 0.5  # between any two robots of a random match
GAZE_DELAY = 0.2  # seconds by which a head that watches the ball lags behind it
NEAR_PLANE = 0.05  # a camera sees nothing that is nearer
TEXELS = 100  # pixels of the carpet's texture a metre
FLOOR_SIDE = 14
GREY = (0.5, 0.5, 0.5)
JERSEYS = {"red": (0.12, 0.12, 0.75), "blue": (0.7, 0.3, 0.1)}
_ROBOT_AXES = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])  # from y up and facing z


@dataclass(frozen=True)
class Player:
    """Another robot. It walks round a circle about (x, y), or lies on that circle."""

    x: float
    y: float
    jersey: str
    radius: float = 0.3  # of the circle
    phase: float = 0.0  # where on the circle it starts, in radians
    speed: float = 0.1  # metres a second; positive is anticlockwise
    size: float = 0.97  # relative to a NAO with straight knees
    fallen: bool = False

    def pose(self, time: float) -> Pose:
        """Return the pose of the point between its feet in the field frame, facing its way."""
        angle = self.phase + self.speed * time / self.radius
        place = self.x + self.radius * math.cos(angle), self.y + self.radius * math.sin(angle), 0
        return Pose.from_angles(place, yaw=angle + math.copysign(math.pi / 2, self.speed))

    def body(self, time: float) -> Body:
        """Return its capsules in the field frame, in the stride that it has at `time`."""
        stride = math.sin(STEP_RATE * time + self.phase) if self.speed else 0
        body = _robot(JERSEYS[self.jersey], stride).moved(_ROBOT_AXES * self.size)
        if self.fallen:
            body = body.moved(turn(y=-90), (0.29 * self.size, 0, 0.06))
        return _moved(body, self.pose(time))


DEMO_PLAYERS = (
    Player(1.6, 0.6, "red", 0.2, 1.0),
    Player(2.3, -0.9, "blue", 0.4, 2.0, 0.2),
    Player(2.9, 0.0, "red", 0.3, 4.5, -0.15),
    Player(1.3, -1.5, "blue", 0.2, 0.5, 0.0),
)
DEMO_KICKS = (Kick(2.6, (0.15, -0.65)),)


@dataclass(frozen=True)
class Match:
    """A scene in which the observer walks an arc from the origin, and sweeps its head."""

    players: tuple[Player, ...] = DEMO_PLAYERS
    speed: float = 0.15  # the observer's, in metres a second
    turn_rate: float = -0.05  # the observer's, in radians a second
    sweep: float = 0.6  # radians to either side
    sweep_seconds: float = 5.0  # for one sweep there and back
    ball: tuple[float, float] = (1.4, -0.3)  # where it lies at first, in the field frame
    kicks: tuple[Kick, ...] = ()  # in time order
    ball_deceleration: float = 0.3  # m/s^2, of a rolling ball on this carpet
    watches_ball: bool = False  # whether the head's sweep is centred on the ball

    @classmethod
    def random(cls, seed: int, seconds: float, count: int = 6) -> "Match":
        """Return a match with `count` players, who stay clear of each other for `seconds`.

        They circle points from 0.5 to 5 m ahead, and about a sixth of them have fallen.
        """
        random = np.random.default_rng(seed)
        own = cls((), random.uniform(0, 0.2), random.uniform(-0.15, 0.15), random.uniform(0.4, 1))
        times = np.arange(0, seconds, 0.25).tolist()
        paths = [[own.footprint(time)[:2] for time in times]]
        players: list[Player] = []
        while len(players) < count:
            distance, angle = random.uniform(0.5, 5), random.uniform(-1, 1)
            fallen, walks = random.uniform(size=2) < (1 / 6, 0.75)
            player = Player(
                distance * math.cos(angle),
                distance * math.sin(angle),
                str(random.choice(list(JERSEYS))),
                random.uniform(0.3, 1),
                random.uniform(0, math.tau),
                random.uniform(-0.25, 0.25) if walks and not fallen else 0.0,
                random.uniform(0.92, 1),
                bool(fallen),
            )
            path = [player.pose(time)[:2] for time in times]
            if np.linalg.norm(np.subtract(paths, path), axis=2).min() > MIN_PLAYER_DISTANCE:
                paths.append(path)
                players.append(player)
        return replace(own, players=tuple(players))

    def footprint(self, time: float) -> Pose:
        """Return the pose of the observer's ground frame in the field frame."""
        yaw = self.turn_rate * time
        chord = self.speed * time * float(np.sinc(yaw / math.tau))
        return Pose.from_angles((chord * math.cos(yaw / 2), chord * math.sin(yaw / 2), 0), yaw=yaw)

    def head(self, time: float) -> Pose:
        """Return the pose of the observer's head in its ground frame. It sways with each step."""
        yaw = self.sweep * math.sin(math.tau * time / self.sweep_seconds)
        if self.watches_ball:
            (x, y), _ = self.ball_motion(max(time - GAZE_DELAY, 0))
            yaw += math.atan2(y, x)
        return Pose.from_angles(
            (0, 0.01 * math.sin(STEP_RATE * time), NECK_HEIGHT),
            math.radians(1.5 * math.sin(STEP_RATE * time)),
            math.radians(10 + 0.7 * math.sin(2 * STEP_RATE * time)),
            yaw,
        )

    def positions(self, time: float) -> Array:
        """Return the point (players, 2) under each player, in the observer's ground frame."""
        from_field = self.footprint(time).inverse()
        return np.array([from_field.apply(*each.pose(time)[:3])[:2] for each in self.players])

    def ball_motion(self, time: float) -> tuple[Array, Array]:
        """Return the ball's position and its velocity over the ground, in the ground frame."""
        ball, from_field = self._ball(time), self.footprint(time).inverse()
        position = from_field.apply(ball.position[0], ball.position[1], 0)
        velocity = from_field.rotate(ball.velocity[0], ball.velocity[1], 0)
        return np.array(position[:2]), np.array(velocity[:2])

    def ball_box(self, time: float, camera: str = "top") -> Array:
        """Return the ball's box (4,) in a camera's pixels, as `boxes` does for the players."""
        return _box(_moved(self._ball(time).body(), self._camera(time, camera).inverse()))

    def boxes(self, time: float, camera: str = "top") -> Array:
        """Return each player's box (players, 4) in a camera's pixels.

        A box includes parts that another player hides. It is all zeros for a player who is out of
        view.
        """
        from_field = self._camera(time, camera).inverse()
        return np.array([_box(_moved(each.body(time), from_field)) for each in self.players])

    def picture(self, time: float, camera: str = "top") -> Array:
        """Render a camera's frame as BGR uint8 (HEIGHT, WIDTH, 3)."""
        pose = self._camera(time, camera)
        players = [each.body(time) for each in self.players]
        scene = join([*players, _surroundings(), self._ball(time).body()])
        toward_light = np.array(pose.inverse().rotate(*unit((-0.8, 0.3, 1))))
        light = Light(np.full(3, 250.0), toward_light, 0.5, np.zeros(3), 0)
        # Drawn at twice the size, for smooth edges.
        picture = _floor(pose).astype(np.float32)
        draw(picture, _moved(scene, pose.inverse()), light, None, 2 * FOCAL, (WIDTH, HEIGHT))
        small = cv2.resize(picture, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
        return cv2.convertScaleAbs(cv2.GaussianBlur(small, (0, 0), 0.5))

    def _ball(self, time: float) -> BallState:
        return roll(self.ball, self.kicks, self.ball_deceleration, time)

    def _camera(self, time: float, camera: str) -> Pose:
        """Return the pose of a camera's optical frame in the field frame."""
        return self.footprint(time) @ self.head(time) @ CAMERAS[camera]


def _moved(body: Body, pose: Pose) -> Body:
    return body.moved(pose.matrix(), pose[:3])


def _box(body: Body) -> Array:
    """Return the pixel box (4,) of a body in a camera's optical frame, from spheres along it."""
    starts, ends = (body.capsules[:, at : at + 3] for at in (START, END))
    centres = np.linspace(starts, ends, 6).reshape(-1, 3)
    radii = np.tile(body.capsules[:, RADIUS], 6)[:, None]
    scale = FOCAL / np.maximum(centres[:, 2:], NEAR_PLANE)
    low, high = (
        np.clip((centres[:, :2] + side * radii) * scale + CENTRE, 0, (WIDTH, HEIGHT))
        for side in (-1, 1)
    )
    shown = (high > low).all(1) & (centres[:, 2] > NEAR_PLANE)
    box = [*low[shown].min(0), *high[shown].max(0)] if shown.any() else [0] * 4
    return np.array(box, np.float32)


def _robot(jersey: tuple[float, float, float], stride: float) -> Body:
    """Build a NAO at the origin, with y up and facing z. `stride` runs from -1 to 1."""
    parts = Builder()
    _add_head(parts)
    _add_torso(parts, jersey)
    for side in (-1, 1):
        step = 0.035 * side * stride  # how far this side's foot is ahead
        _add_arm(parts, side, step)
        _add_leg(parts, side, step)
    return parts.body()


def _add_head(parts: Builder) -> None:
    for side in (-1, 1):  # the eyes
        parts.mark(RING, (side * 0.027, 0.52, 0), (0.009, 0, 0), (0, 0.009, 0), (0, 0, 1), DARK)
    parts.chain([(-0.012, 0.515, 0), (0.012, 0.515, 0)], 0.055, WHITE, 0.2, marked=True)
    parts.chain([(-0.045, 0.515, 0), (0.045, 0.515, 0)], 0.03, GREY)
    parts.chain([(0, 0.54, -0.01)], 0.036, GREY)


def _add_torso(parts: Builder, jersey: tuple[float, float, float]) -> None:
    parts.chain([(0, 0.47, 0), (0, 0.25, 0)], 0.025, GREY)
    parts.chain([(0, 0.33, 0), (-0.022, 0.39, 0), (0.022, 0.39, 0), (0, 0.33, 0)], 0.055, jersey)
    parts.chain([(0, 0.27, 0.005)], 0.042, WHITE)


def _add_arm(parts: Builder, side: int, step: float) -> None:
    shoulder, elbow = (side * 0.1, 0.415, 0), (side * 0.122, 0.32, -step)
    hand = (side * 0.115, 0.23, 0.02 - step)
    parts.chain([shoulder], 0.036, GREY)
    parts.chain([shoulder, elbow, hand], 0.025, WHITE, 0.2)
    parts.chain([elbow], 0.027, GREY)
    parts.chain([(side * 0.113, 0.205, 0.025 - step)], 0.018, GREY)


def _add_leg(parts: Builder, side: int, step: float) -> None:
    hip, knee = (side * 0.052, 0.23, 0), (side * 0.052, 0.145, 0.04 + step / 2)
    ankle = (side * 0.052, 0.06, step)
    parts.chain([hip, knee, ankle], 0.039, WHITE, 0.2)
    for joint in (hip, knee, ankle):
        parts.chain(
            [np.add(joint, (-0.02, 0, 0.008)), np.add(joint, (0.02, 0, 0.008))], 0.028, GREY
        )
    for edge in (-0.02, 0.02):
        x = side * 0.055 + edge
        parts.chain([(x, 0.022, step - 0.03), (x, 0.022, step + 0.07)], 0.024, WHITE, 0.2)


@cache
def _surroundings() -> Body:
    """Build the barrier round the field, and one goal."""
    parts = Builder()
    corners = [(6.5, 4.5), (6.5, -4.5), (-4.5, -4.5), (-4.5, 4.5), (6.5, 4.5)]
    for (x, y), (next_x, next_y) in pairwise(corners):
        posts = np.linspace((x, y, 0.3), (next_x, next_y, 0.3), 12)
        parts.chain(posts, 0.35, (0.45, 0.3, 0.2))
    parts.chain([(5.5, 0.8, 0), (5.5, 0.8, 0.85), (5.5, -0.8, 0.85), (5.5, -0.8, 0)], 0.05, WHITE)
    return parts.body()


@cache
def _carpet() -> Array:
    """Draw the floor from above. Columns are x, rows are y, and the origin is in the middle."""

    def texel(x: float, y: float) -> tuple[int, int]:
        return round((x + FLOOR_SIDE / 2) * TEXELS), round((y + FLOOR_SIDE / 2) * TEXELS)

    carpet = np.full((FLOOR_SIDE * TEXELS, FLOOR_SIDE * TEXELS, 3), (95, 95, 100), np.uint8)
    paint = (235, 235, 235)
    cv2.rectangle(carpet, texel(-4.2, -3.7), texel(6.2, 3.7), (55, 135, 50), cv2.FILLED)
    cv2.rectangle(carpet, texel(-3.5, -3), texel(5.5, 3), paint, 5)
    cv2.rectangle(carpet, texel(4.9, -1.1), texel(5.5, 1.1), paint, 5)
    cv2.line(carpet, texel(1, -3), texel(1, 3), paint, 5)
    cv2.circle(carpet, texel(1, 0), 75, paint, 5, cv2.LINE_AA)
    cv2.circle(carpet, texel(4.2, 0), 5, paint, cv2.FILLED, cv2.LINE_AA)
    pile = np.random.default_rng(0).normal(1, 0.03, (*carpet.shape[:2], 1))
    return cv2.convertScaleAbs(carpet * pile)


def _floor(camera: Pose) -> Array:
    """Render the carpet and a grey wall behind it, at twice the frame's size."""
    rays = camera.matrix() @ [[1, 0, 0.5 - WIDTH], [0, 1, 0.5 - HEIGHT], [0, 0, 2 * FOCAL]]
    x, y = (TEXELS * (each + FLOOR_SIDE / 2) for each in camera[:2])
    scale = TEXELS * camera.z
    to_texels = np.array([[scale, 0, -x], [0, scale, -y], [0, 0, -1]]) @ rays
    flags, wall = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, (150, 150, 150)
    size = (2 * WIDTH, 2 * HEIGHT)
    picture = cv2.warpPerspective(_carpet(), to_texels, size, flags=flags, borderValue=wall)
    # Above the horizon the homography would show the carpet behind the camera.
    left, right = (-(rays[2, 0] * column + rays[2, 2]) / rays[2, 1] for column in (0, size[0]))
    if max(left, right) > 0:
        sky = np.array([(0, -size[1]), (0, left), (size[0], right), (size[0], -size[1])])
        cv2.fillConvexPoly(picture, sky.astype(np.int32), wall)
    return picture
