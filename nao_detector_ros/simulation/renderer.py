"""Render robots in random poses with MuJoCo, which needs OpenGL.

Three lamps light the robot, one in each colour channel. So one render holds three shadings, which
training later mixes into any light.
"""

import hashlib
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from nao_detector_ros.simulation.booster_mesh import booster_angles, load_booster
from nao_detector_ros.simulation.nao_mesh import CAMERA_PITCHES, load_nao
from nao_detector_ros.simulation.sprite import Part, Sprite
from onboard_common.arrays import Array
from onboard_common.progress import track

WIDTH = 320
HEIGHT = 240
POSTURES = {"standing": 0.44, "crouching": 0.17, "sitting": 0.15, "lying": 0.24}  # and their shares
OWN_BODY_EVERY = 9  # one NAO sprite in so many shows the camera's own body


@dataclass(frozen=True)
class RenderSettings:
    """Where the camera stands. A pair is the range from which a value is drawn."""

    distance: tuple[float, float] = (0.27, 9.0)  # metres from the other robot
    eye_height: tuple[float, float] = (0.38, 0.55)  # metres above its lowest part
    # Metres from a robot's centre to its farthest part. Raising one frames it more loosely.
    nao_radius: float = 0.38
    booster_radius: float = 0.62
    own_head_yaw: tuple[float, float] = (-2.0, 2.0)  # radians
    own_head_pitch: tuple[float, float] = (-0.2, 0.6)  # radians
    camera_shares: tuple[float, float] = (0.25, 0.75)  # of the top and bottom cameras' own views
    own_body_cover: tuple[float, float] = (0.02, 0.5)  # a view with another share is drawn again


SETTINGS = RenderSettings()


def render_sprites(mesh: Path, count: int, cache: Path, is_booster: bool = False) -> list[Sprite]:
    """Return `count` sprites, which are always the same ones for one mesh.

    They are saved under `cache`, and those that are there already are only read.
    """
    sprites = []
    with closing(SpriteRenderer(mesh, is_booster)) as renderer:
        source = mesh.read_bytes() + repr([SETTINGS, POSTURES]).encode()
        folder = cache / hashlib.sha256(source).hexdigest()[:24]
        folder.mkdir(parents=True, exist_ok=True)
        for index in track(range(count), "rendering"):
            path = folder / f"{index}.npz"
            if not path.exists():
                is_own = not is_booster and index % OWN_BODY_EVERY == 0
                draw = renderer.own_body if is_own else renderer.other_robot
                draft = path.with_suffix(".part.npz")
                np.savez(draft, **asdict(draw(np.random.default_rng(index))))
                draft.replace(path)
            with np.load(path) as file:
                arrays = file["shading"], file["parts"]
                sprites.append(Sprite(*arrays, float(file["angle"]), str(file["posture"])))
    return sprites


class SpriteRenderer:
    """Holds the MuJoCo model and its OpenGL context. Call `close` after use."""

    def __init__(self, mesh: Path, is_booster: bool = False) -> None:
        spec = load_booster(mesh) if is_booster else load_nao(mesh)
        self._radius = SETTINGS.booster_radius if is_booster else SETTINGS.nao_radius
        self._draw_angles = booster_angles if is_booster else _nao_angles
        spec.visual.headlight.active = False
        spec.visual.quality.offsamples, spec.visual.quality.shadowsize = 0, 512
        spec.stat.extent, spec.stat.center, spec.visual.map.znear = 0.6, [0, 0, 0], 0.02
        spec.worldbody.add_camera(name="outside")
        for colour in np.eye(3):  # one lamp a channel
            lamp = spec.worldbody.add_light(diffuse=0.8 * colour, specular=0.4 * colour)
            lamp.type = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
        self._model = spec.compile()
        self._joint_names = [joint.name for joint in spec.joints]
        self._data = mujoco.MjData(self._model)
        self._renderer = mujoco.Renderer(self._model, HEIGHT, WIDTH)
        self._parts = np.append(self._model.geom_user[:, 0], Part.NONE).astype(np.uint8)

    def close(self) -> None:
        self._renderer.close()

    def other_robot(self, random: np.random.Generator) -> Sprite:
        """Render a robot as a standing NAO sees it, cropped to its outline."""
        posture = str(random.choice(list(POSTURES), p=list(POSTURES.values())))
        self._pose(posture, random)
        joints = self._data.geom_xpos
        centre = (joints.min(0) + joints.max(0)) / 2
        distance = np.exp(random.uniform(*np.log(SETTINGS.distance)))
        distance = max(distance, self._radius - SETTINGS.nao_radius + SETTINGS.distance[0])
        eye = np.array([-distance, 0, joints[:, 2].min() + random.uniform(*SETTINGS.eye_height)])
        pitch = np.arctan2(eye[2] - centre[2], distance + centre[0])
        camera = self._model.camera("outside")
        camera.pos[:] = eye
        turn = Rotation.from_euler("xz", [np.pi / 2 - pitch, -np.pi / 2])
        camera.quat[:] = np.roll(turn.as_quat(), 1)
        field_of_view = 2 * np.arctan(self._radius / np.linalg.norm(eye - centre))
        camera.fovy[:] = np.degrees(field_of_view)
        shading, parts = self._render("outside", random)
        x, y, width, height = cv2.boundingRect(parts)
        crop = np.s_[y : y + height, x : x + width]
        angle = 2 * np.tan(field_of_view / 2) * height / HEIGHT
        return Sprite(shading[crop].copy(), parts[crop].copy(), float(angle), posture)

    def own_body(self, random: np.random.Generator) -> Sprite:
        """Render a whole frame in which a camera sees its own shoulder, arm, chest or feet."""
        while True:
            self._pose("standing", random)
            self._data.joint("HeadYaw").qpos = random.uniform(*SETTINGS.own_head_yaw)
            self._data.joint("HeadPitch").qpos = random.uniform(*SETTINGS.own_head_pitch)
            camera = str(random.choice(list(CAMERA_PITCHES), p=SETTINGS.camera_shares))
            shading, parts = self._render(camera, random)
            least, most = SETTINGS.own_body_cover
            if least < np.mean(parts != Part.NONE) < most:
                return Sprite(shading, parts, 1.0, "own")

    def _pose(self, posture: str, random: np.random.Generator) -> None:
        """Put the robot into a random pose of one of POSTURES, facing any way."""
        for name, angle in self._draw_angles(posture, random).items():
            joint = next(each for each in self._joint_names if each.endswith(name))
            self._data.joint(joint).qpos = angle
        heading, lean, roll = random.uniform(0, 2 * np.pi), *random.normal(0, 0.06, 2)
        if posture == "lying":
            lean += random.choice([-1, 1]) * (np.pi / 2 - abs(random.normal(0, 0.15)))
        elif posture == "crouching":  # a robot that is switched off slumps forward
            lean += abs(random.normal(0, 0.2))
        turn = Rotation.from_euler("ZYX", [heading, lean, roll])
        self._data.joint("torso").qpos = [0, 0, 0, *np.roll(turn.as_quat(), 1)]
        mujoco.mj_kinematics(self._model, self._data)

    def _render(self, camera: str, random: np.random.Generator) -> tuple[Array, Array]:
        """Return the shading (HEIGHT, WIDTH, 3) under new lamps, and each pixel's `Part`."""
        # The lamps shine from above, from behind the camera, and from any side.
        directions = np.array([[0, 0, -2.5], [1.5, 0, -0.7], [0, 0, -0.4]])
        directions[:, :2] += random.normal(0, 0.7, (3, 2))
        self._model.light_dir[:] = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        self._model.light_pos[:] = -self._model.light_dir
        mujoco.mj_forward(self._model, self._data)
        self._renderer.update_scene(self._data, camera)
        self._renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = True
        shading = self._renderer.render()
        self._renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        self._renderer.enable_segmentation_rendering()
        geoms = self._renderer.render()[..., 0]
        self._renderer.disable_segmentation_rendering()
        return shading, self._parts[geoms]


def _nao_angles(posture: str, random: np.random.Generator) -> dict[str, float]:
    """Draw an angle in radians for each joint, about those that a NAO has in this posture."""
    arms_flung = random.random() < (0.35 if posture == "lying" else 0.1)
    knee = {"standing": random.uniform(0, 1.1), "crouching": 2.1}.get(posture, random.random())
    hip = -0.45 * knee
    if posture == "sitting":  # from outstretched legs to drawn-up knees
        knee, hip = min(2 * knee, 1.45), -1.54
    stride = random.normal(0, 0.15 if posture in ("standing", "lying") else 0.02)
    splay = -0.45 * knee if posture == "sitting" else -abs(random.normal(0, 0.15))
    angles = {"HeadYaw": random.normal(0, 0.6), "HeadPitch": random.uniform(-0.2, 0.45)}
    arms_back = random.random() < 0.2
    for side, sign in (("L", 1), ("R", -1)):
        limb = {
            "ShoulderPitch": random.normal(2.0 if arms_back else 1.4, 0.9 if arms_flung else 0.2),
            "ShoulderRoll": sign * abs(random.normal(0.12, 0.5 if arms_flung else 0.1)),
            "ElbowYaw": sign * random.normal(1.3 if arms_back else -1.2, 0.4),
            "ElbowRoll": -sign * min(abs(random.normal(0, 0.7)), 1.5),
            "HipYawPitch": splay,
            "HipRoll": sign * random.normal(0.02, 0.05),
            "HipPitch": hip + sign * stride,
            "KneePitch": knee,
            "AnklePitch": 0.5 if posture == "sitting" else -hip - knee - sign * stride,
        }
        if posture == "sitting" and knee > 1:  # as the NAO's own pose "Sit", with hands on knees
            limb |= {"HipRoll": sign * 0.27, "ShoulderPitch": random.normal(0.9, 0.15)}
        angles |= {side + joint: angle for joint, angle in limb.items()}
    return angles
