"""Draws sprites of a NAO with MuJoCo, which needs OpenGL."""

import hashlib
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from nao_detector_ros.simulation.nao_mesh import CAMERA_PITCHES, load_nao
from nao_detector_ros.simulation.sprite import Part, Sprite
from onboard_common.arrays import Array
from onboard_common.progress import track

WIDTH, HEIGHT = 320, 240
POSTURES = {"standing": 0.55, "crouching": 0.17, "sitting": 0.05, "lying": 0.23}
OWN_BODY_EVERY = 7


def render_sprites(mesh: Path, count: int, cache: Path) -> list[Sprite]:
    """Always the same ones for one mesh. Those already in `cache` are read back."""
    sprites = []
    with closing(SpriteRenderer(mesh)) as renderer:
        folder = cache / hashlib.sha256(mesh.read_bytes()).hexdigest()[:24]
        folder.mkdir(parents=True, exist_ok=True)
        for index in track(range(count), "rendering"):
            path = folder / f"{index}.npz"
            if not path.exists():
                draw = renderer.other_robot if index % OWN_BODY_EVERY else renderer.own_body
                draft = path.with_suffix(".part.npz")
                np.savez(draft, **asdict(draw(np.random.default_rng(index))))
                draft.replace(path)
            with np.load(path) as file:
                arrays = file["shading"], file["parts"]
                sprites.append(Sprite(*arrays, float(file["angle"]), str(file["posture"])))
    return sprites


class SpriteRenderer:
    def __init__(self, mesh: Path) -> None:
        spec = load_nao(mesh)
        spec.visual.headlight.active = False
        spec.visual.quality.offsamples, spec.visual.quality.shadowsize = 0, 512
        spec.stat.extent, spec.stat.center, spec.visual.map.znear = 0.6, [0, 0, 0], 0.02
        spec.worldbody.add_camera(name="outside")
        for colour in np.eye(3):  # one lamp a channel
            lamp = spec.worldbody.add_light(diffuse=0.8 * colour, specular=0.4 * colour)
            lamp.type = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._renderer = mujoco.Renderer(self._model, HEIGHT, WIDTH)
        self._parts = np.append(self._model.geom_user[:, 0], Part.NONE).astype(np.uint8)

    def close(self) -> None:
        self._renderer.close()

    def other_robot(self, random: np.random.Generator) -> Sprite:
        """As a standing NAO sees it from 0.4 to 9 m, cropped to its outline."""
        posture = str(random.choice(list(POSTURES), p=list(POSTURES.values())))
        self._pose(posture, random)
        joints = self._data.geom_xpos
        centre = (joints.min(0) + joints.max(0)) / 2
        distance = np.exp(random.uniform(np.log(0.45), np.log(9)))
        eye = np.array([-distance, 0, joints[:, 2].min() + random.uniform(0.38, 0.55)])
        pitch = np.arctan2(eye[2] - centre[2], distance + centre[0])
        camera = self._model.camera("outside")
        camera.pos[:] = eye
        turn = Rotation.from_euler("xz", [np.pi / 2 - pitch, -np.pi / 2])
        camera.quat[:] = np.roll(turn.as_quat(), 1)
        field_of_view = 2 * np.arctan(0.38 / np.linalg.norm(eye - centre))
        camera.fovy[:] = np.degrees(field_of_view)
        shading, parts = self._render("outside", random)
        x, y, width, height = cv2.boundingRect(parts)
        crop = np.s_[y : y + height, x : x + width]
        angle = 2 * np.tan(field_of_view / 2) * height / HEIGHT
        return Sprite(shading[crop].copy(), parts[crop].copy(), float(angle), posture)

    def own_body(self, random: np.random.Generator) -> Sprite:
        """A frame in which a camera sees its own shoulder, arm, chest or feet."""
        while True:
            self._pose("standing", random)
            self._data.joint("HeadYaw").qpos = random.uniform(-2, 2)
            self._data.joint("HeadPitch").qpos = random.uniform(-0.2, 0.6)
            camera = str(random.choice(list(CAMERA_PITCHES), p=[0.25, 0.75]))
            shading, parts = self._render(camera, random)
            if 0.02 < np.mean(parts > 0) < 0.5:
                return Sprite(shading, parts, 1.0, "own")

    def _pose(self, posture: str, random: np.random.Generator) -> None:
        loose = random.random() < (0.35 if posture == "lying" else 0.1)
        knee = {"standing": random.uniform(0, 1.1), "crouching": 2.1}.get(posture, random.random())
        hip = -1.5 if posture == "sitting" else -0.45 * knee
        stride = random.normal(0, 0.15 if posture in ("standing", "lying") else 0.02)
        splay = -abs(random.normal(0, 0.5 if posture == "sitting" else 0.15))
        angles = {"HeadYaw": random.normal(0, 0.6), "HeadPitch": random.uniform(-0.2, 0.45)}
        arms_back = random.random() < 0.2
        for side, sign in (("L", 1), ("R", -1)):
            limb = {
                "ShoulderPitch": random.normal(2.0 if arms_back else 1.4, 0.9 if loose else 0.2),
                "ShoulderRoll": sign * abs(random.normal(0.12, 0.5 if loose else 0.1)),
                "ElbowYaw": sign * random.normal(1.3 if arms_back else -1.2, 0.4),
                "ElbowRoll": -sign * min(abs(random.normal(0, 0.7)), 1.5),
                "HipYawPitch": splay,
                "HipRoll": sign * random.normal(0.02, 0.05),
                "HipPitch": hip + sign * stride,
                "KneePitch": knee,
                "AnklePitch": 0.5 if posture == "sitting" else -hip - knee - sign * stride,
            }
            angles |= {side + joint: angle for joint, angle in limb.items()}
        for joint, angle in angles.items():
            self._data.joint(joint).qpos = angle
        heading, lean, roll = random.uniform(0, 2 * np.pi), *random.normal(0, 0.06, 2)
        if posture == "lying":
            lean += random.choice([-1, 1]) * (np.pi / 2 - abs(random.normal(0, 0.15)))
        turn = Rotation.from_euler("ZYX", [heading, lean, roll])
        self._data.joint("torso").qpos = [0, 0, 0, *np.roll(turn.as_quat(), 1)]
        mujoco.mj_kinematics(self._model, self._data)

    def _render(self, camera: str, random: np.random.Generator) -> tuple[Array, Array]:
        # From above, from the camera's side, and from anywhere.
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
