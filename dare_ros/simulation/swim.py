"""A diver who swims about, and a vehicle that moves as it is told: a world for closed-loop tests.

The world's axes are those of the camera at the start: x right, y down and z ahead, in metres.
"""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from dare_ros.signs.tree import NONE
from dare_ros.simulation.dive import BASELINE, BREATH, FOCAL, clear_water
from dare_ros.simulation.diver import HIPS, Figure, Posture, build_diver
from dare_ros.simulation.idle_arms import resting_arm
from dare_ros.simulation.scenes import FACING_CAMERA, PRONE_TILT, UnderwaterScene
from dare_ros.simulation.water import bubbles
from onboard_common.arrays import Array
from onboard_common.simulation.shapes import turn, unit


@dataclass(frozen=True)
class SwimSettings:
    """How the divers and the vehicle move."""

    # Metres from the vehicle to the diver at the start. Raising it makes the diver look smaller.
    start_distance: float = 3.0
    # Metres a second. Raising it makes the diver harder to follow.
    top_speed: float = 0.4
    # Seconds until the diver may reach that speed. Raising it gives a gentler start.
    start_up: float = 5
    # Metres a second below which a diver is upright and keeps their heading.
    hovering_speed: float = 0.05
    # Metres a second from which a diver lies level. Raising it keeps divers more upright.
    swimming_speed: float = 0.25
    # Metres a second. Raising it lets the buddy keep to their course more closely.
    buddy_speed: float = 0.9
    # Metres that the buddy tries to keep from the vehicle. Raising it hides the diver less.
    buddy_clearance: float = 1.5
    # Seconds for the buddy to cross and come back. Raising it gives fewer crossings.
    crossing_period: float = 40
    # Metres to each side at which the buddy turns back. Raising it makes crossings faster.
    crossing_width: float = 3.2
    # Metres beyond the diver at which the buddy passes in front, and behind.
    crossing_gaps: tuple[float, float] = (-1.1, 1.6)
    # The time constant of the vehicle's speeds, in seconds. Raising it makes it more sluggish.
    vehicle_lag: float = 0.5
    # Seconds for one kick of both legs. Raising it slows the kick.
    kick_period: float = 2
    # Leg poses in one kick, each of which is built once. Raising it makes the kick smoother.
    kick_phases: int = 8


SETTINGS = SwimSettings()


@cache
def _kicking_figure(outfit: int, phase: int) -> Figure:
    """Return an upright diver in one phase of the kick, with their hips at the origin."""
    random = np.random.default_rng(outfit)
    posture = Posture(kick=16 * math.sin(math.tau * phase / SETTINGS.kick_phases))
    diver = build_diver(resting_arm(random), resting_arm(random), posture, outfit)
    return diver.moved(np.eye(3), -HIPS)


class Swimmer:
    """A diver who turns toward where they move.

    Attributes:
        outfit: The seed of their looks.
        place: The position (3,) of their hips in the world.
        yaw: Their heading in radians. At 0 they face the vehicle's starting place.
    """

    def __init__(self, outfit: int, place: Array) -> None:
        self.outfit = outfit
        self.place = place
        self.yaw = 0.0
        self._smoothed_speed = 0.0

    def move(self, velocity: Array, seconds: float) -> None:
        """Move at `velocity` (3,) for that long, turning by at most one radian a second."""
        self.place = self.place + velocity * seconds
        speed = math.hypot(velocity[0], velocity[2])
        self._smoothed_speed += min(seconds, 1) * (speed - self._smoothed_speed)
        if speed > SETTINGS.hovering_speed:
            error = math.remainder(math.atan2(velocity[0], -velocity[2]) - self.yaw, math.tau)
            self.yaw += float(np.clip(error, -seconds, seconds))

    def figure(self, time: float) -> Figure:
        """Return their 3D model in the world: upright at rest, and level at speed."""
        speeds = SETTINGS.hovering_speed, SETTINGS.swimming_speed
        tilt = float(np.interp(self._smoothed_speed, speeds, (5, 85)))
        phase = int(time * SETTINGS.kick_phases / SETTINGS.kick_period) % SETTINGS.kick_phases
        figure = replace(_kicking_figure(self.outfit, phase), is_prone=tilt > PRONE_TILT)
        return figure.moved(FACING_CAMERA @ turn(tilt, math.degrees(self.yaw)), self.place)


class Swim:
    """A vehicle, and a diver on a winding course. Call `step` and `scene` in turn.

    The seed chooses the divers, the water and the course. With `has_buddy`, a second diver crosses
    to and fro, in turn behind and in front of the first.

    Attributes:
        swimmers: The diver, and then the buddy if there is one.
        time: Seconds since the start.
        place: The vehicle's position (3,) in the world.
        yaw: The vehicle's heading in radians, positive to the left.
    """

    def __init__(self, seed: int = 0, has_buddy: bool = False) -> None:
        random = np.random.default_rng([seed, 5])
        distance = SETTINGS.start_distance
        self._seed = seed
        self._water = clear_water(random, distance)
        # Four slow sine waves steer the diver.
        self._wave_rates = random.uniform(0.07, 0.2, 4)
        self._wave_phases = random.uniform(0, math.tau, 4)
        self._speeds = np.zeros(3)  # the vehicle's: forward, up and yaw
        self.swimmers = [Swimmer(2 * seed, np.array([0, 0, distance], float))]
        if has_buddy:
            self.swimmers.append(Swimmer(2 * seed + 1, np.array([3, 0, distance + 2], float)))
        self.time = 0.0
        self.place = np.zeros(3)
        self.yaw = 0.0

    def step(self, forward: float, up: float, yaw_rate: float, seconds: float) -> None:
        """Advance by `seconds`, asking the vehicle for these speeds in m/s and rad/s."""
        self._move_vehicle(np.array([forward, up, yaw_rate]), seconds)
        self.time += seconds
        diver, *buddies = self.swimmers
        velocity = self._diver_velocity()
        diver.move(velocity, seconds)
        for buddy in buddies:
            buddy.move(self._buddy_velocity(buddy, diver, velocity), seconds)

    def centres(self) -> Array:
        """Return each diver's true position, shape (divers, 3), in the left camera's frame."""
        return np.array([self._to_camera @ (each.place - self.place) for each in self.swimmers])

    def scene(self) -> UnderwaterScene:
        """Return what the vehicle's camera sees now."""
        matrix = self._to_camera
        divers = [
            each.figure(self.time).moved(matrix, -matrix @ self.place) for each in self.swimmers
        ]
        breath, age = divmod(self.time, BREATH)
        air = [
            bubbles(
                np.random.default_rng([self._seed, index, int(breath)]), diver.head_position, age
            )
            for index, diver in enumerate(divers)
        ]
        return UnderwaterScene(NONE, divers, air, self._water, FOCAL, BASELINE)

    @property
    def _to_camera(self) -> Array:
        """The rotation from the world's axes to the camera's."""
        return turn(y=math.degrees(self.yaw))

    def _move_vehicle(self, asked_speeds: Array, seconds: float) -> None:
        response = 1 - math.exp(-seconds / SETTINGS.vehicle_lag)
        self._speeds += response * (asked_speeds - self._speeds)
        forward, up, yaw_rate = self._speeds
        self.place += seconds * self._to_camera.T @ (0, -up, forward)
        self.yaw += seconds * yaw_rate

    def _diver_velocity(self) -> Array:
        """Return the diver's velocity (3,) now. They wind, climb, sink and sometimes hover."""
        pace, swing, bend, climb = np.sin(self._wave_rates * self.time + self._wave_phases)
        speed = (
            SETTINGS.top_speed * np.clip(pace + 0.6, 0, 1) * min(self.time / SETTINGS.start_up, 1)
        )
        course = 1.8 * swing + 1.2 * bend  # radians
        return np.asarray(speed * unit((math.sin(course), 0.25 * climb, math.cos(course))))

    def _buddy_velocity(self, buddy: Swimmer, diver: Swimmer, diver_velocity: Array) -> Array:
        """Return a velocity (3,) that takes the buddy round the diver, and clear of the vehicle."""
        phase = math.tau * self.time / SETTINGS.crossing_period
        line_of_sight = unit((diver.place - self.place) * (1, 0, 1))
        aside = SETTINGS.crossing_width * math.cos(phase)
        beyond = np.interp(math.sin(phase), (-0.5, 0.5), SETTINGS.crossing_gaps)
        offset = aside * np.cross((0, 1, 0), line_of_sight) + beyond * line_of_sight
        wanted = diver_velocity + diver.place + offset - buddy.place

        # A stiff spring pushes the buddy away, from 0.3 m before they reach the clearance.
        from_vehicle = buddy.place - self.place
        intrusion = max(SETTINGS.buddy_clearance + 0.3 - math.hypot(*from_vehicle), 0)
        wanted += 6 * unit(from_vehicle) * intrusion
        return unit(wanted) * min(math.hypot(*wanted), SETTINGS.buddy_speed)
