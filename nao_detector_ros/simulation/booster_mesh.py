"""Load and pose a humanoid of Booster Robotics, such as the K1, from its makers' MuJoCo file."""

import re
from pathlib import Path

import mujoco
import numpy as np

from nao_detector_ros.simulation.sprite import Part
from onboard_common.errors import InputError

# The file is all grey. This gives the `Part` of a mesh whose name matches; any other is shell.
_PARTS = {
    "Trunk": Part.JERSEY,
    "Head_2|Arm_2|logo": Part.TRIM,
    "Head_1|Arm_[14]|Hip_(Pitch|Roll)|Ankle|Foot": Part.JOINT,
}


def load_booster(path: Path) -> mujoco.MjSpec:
    """Return the robot in the form that `load_nao` gives, without its floor and its lamps."""
    try:
        spec = mujoco.MjSpec.from_file(str(path))
        spec.compile()
    except ValueError as error:
        raise InputError(f"{path}: not a MuJoCo model with its meshes ({error})") from None
    if spec.joint("Left_Knee_Pitch") is None:
        raise InputError(f"{path}: not a Booster humanoid, since it has no Left_Knee_Pitch")
    spec.nuser_geom = 1
    spec.joints[0].name = "torso"
    collision_shapes = [geom for geom in spec.geoms if geom.contype]
    for element in [*collision_shapes, *spec.lights]:
        spec.delete(element)
    for geom in spec.geoms:
        parts = (part for words, part in _PARTS.items() if re.search(words, geom.meshname))
        geom.rgba, geom.userdata = [1, 1, 1, 1], [next(parts, Part.SHELL)]
    return spec


def booster_angles(posture: str, random: np.random.Generator) -> dict[str, float]:
    """Draw angles in radians for one of the renderer's postures, by the ends of joints' names."""
    knee = random.uniform(1.2, 2.0) if posture == "crouching" else random.uniform(0, 0.9)
    hip = -1.5 if posture == "sitting" else -0.5 * knee
    stride = random.normal(0, 0.2)
    angles = {"Head_yaw": random.normal(0, 0.5), "Head_pitch": random.uniform(0, 0.7)}
    for side, sign in (("Left_", 1), ("Right_", -1)):
        limb = {
            "Shoulder_Pitch": random.normal(0.1 - sign * stride, 0.2),
            "Shoulder_Roll": -sign * (1.45 - abs(random.normal(0, 0.2))),  # at 0 the arm is level
            "Elbow_Yaw": -sign * random.uniform(0.1, 1.5),
            "Hip_Pitch": hip + sign * stride,
            "Knee_Pitch": knee,
            "Ankle_Pitch": max(-hip - knee - sign * stride, -0.87),
        }
        angles |= {side + joint: angle for joint, angle in limb.items()}
    return angles
