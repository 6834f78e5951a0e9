"""Prepare what both networks learn from: decoded frames, a teacher's labels, and renders."""

import os
import sys
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.training.data import views
from nao_detector_ros.training.data.robot_colours import RobotCutout, colour_robot
from nao_detector_ros.training.data.scenes import SceneMaker
from nao_detector_ros.training.data.splits import sampling_weights
from nao_detector_ros.training.job import TrainingJob
from nao_detector_ros.training.teacher import labels as correction
from onboard_common.arrays import Array
from onboard_common.images.frames import Frame
from onboard_common.progress import track
from onboard_common.training.detection.labels import LabelledFrame
from onboard_common.training.detection.scenes import FULL_SIZE, decode_images

MESH_CREDIT = "Renders of the NAO V6 mesh of B-Human's simulator (Copyright (c) 2024 B-Human)"
BOOSTER_CREDIT = "Renders of a humanoid's model by Booster Robotics (BSD-3-Clause)"


@dataclass(frozen=True)
class DataSettings:
    """How the sources of training data are mixed and labelled."""

    # How often a frame of `--other-views` is drawn, relative to one of a NAO's own cameras. Raising
    # it brings more variety, and moves the training away from the task.
    other_views_weight: float = 0.2
    # A longer run renders more poses, up to a limit. Each takes about 0.13 s.
    verifier_steps_a_render: int = 4
    max_renders: int = 1500
    nao_renders_a_booster: int = 19  # lowering it teaches more of that robot, and less of the NAO
    colourings_a_render: int = 4  # each has another jersey and light, and takes memory


SETTINGS = DataSettings()


@dataclass(frozen=True)
class TrainingData:
    """The source of scenes, DINOv2's features of their source images, and credits for both."""

    scenes: SceneMaker
    features: Array | None = None  # (images, rows, columns, channels)
    credits: tuple[str, ...] = ()


def prepare_data(
    job: TrainingJob, training: list[LabelledFrame], checkpoints: Path
) -> TrainingData:
    """Decode the frames, let the teacher complete their labels, and render the job's mesh."""
    cache, credits, features = job.cache or checkpoints, [], None
    robots: list[RobotCutout] = []
    own_bodies: list[RobotCutout] = []
    count = job.recipe.steps(job.recipe.verifier_steps) // SETTINGS.verifier_steps_a_render
    if job.mesh:
        robots, own_bodies = render_robots(job.mesh, count, cache, job.seed)
        credits.append(MESH_CREDIT)
    if job.booster:
        robots += render_robots(job.booster, count, cache, job.seed, is_booster=True)[0]
        credits.append(BOOSTER_CREDIT)
    frames = training + job.other_views + job.unlabelled
    images = decode_images([frame.path for frame in frames])
    weights = sampling_weights(frames)
    weights[len(training) : len(training) + len(job.other_views)] *= SETTINGS.other_views_weight
    weights /= weights.sum()
    if job.teacher == "dinov2":
        from nao_detector_ros.training.teacher import backbone, lessons  # timm is slow to import

        frames, features = lessons.teach(job, frames, images, weights, cache)
        credits.append(backbone.BASE.credit)
    elif job.teacher:
        frames = _label_with_model(job.teacher, job.recipe.model.labels, frames, images)
    scenes = SceneMaker(
        frames,
        images,
        weights,
        robots,
        own_bodies,
        job.other_views,
        stand_ins=job.start is not None,
        near_chance=_near_chance(job),
    )
    return TrainingData(scenes, features, tuple(credits))


def _near_chance(job: TrainingJob) -> float:
    """Return the share of near views, which is higher if the start model has never seen any."""
    adds_feet = job.start and job.recipe.model.verifier.feet > job.start.manifest.verifier.feet
    return views.SETTINGS.catch_up_chance if adds_feet else views.SETTINGS.chance


def render_robots(
    mesh: Path, count: int, cache: Path, seed: int, is_booster: bool = False
) -> tuple[list[RobotCutout], list[RobotCutout]]:
    """Return cutouts of other robots, and of the parts of its own body that a camera sees."""
    if sys.platform == "linux":  # EGL needs no screen, and must be chosen before MuJoCo loads
        os.environ.setdefault("MUJOCO_GL", "egl")
    from nao_detector_ros.simulation.renderer import OWN_BODY_EVERY, render_sprites

    count = min(max(count, OWN_BODY_EVERY), SETTINGS.max_renders)
    if is_booster:
        count = count // SETTINGS.nao_renders_a_booster + 1
    random = np.random.default_rng(seed)
    robots: list[RobotCutout] = []
    own_bodies: list[RobotCutout] = []
    for sprite in track(render_sprites(mesh, count, cache / "sprites", is_booster), "colouring"):
        cutouts = own_bodies if sprite.posture == "own" else robots
        cutouts += [colour_robot(sprite, random) for _ in range(SETTINGS.colourings_a_render)]
    return robots, own_bodies


def _label_with_model(
    teacher: Detector, labels: tuple[str, ...], frames: list[LabelledFrame], images: Array
) -> list[LabelledFrame]:
    """Let a model label the classes that each frame leaves unlabelled, and no others."""
    # The teacher's own classes may differ from the student's after the built-in ones.
    pairs = zip(teacher.manifest.labels, labels, strict=False)
    classes = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    completed = []
    for frame, image in zip(track(frames, "labelling"), images, strict=True):
        if missing := [class_id for class_id in range(classes) if not frame.is_labelled(class_id)]:
            found = teacher.detect(Frame(image), correction.SETTINGS.doubt_score)
            found = replace(found, xyxy=found.xyxy / FULL_SIZE)
            frame = correction.correct_labels(frame, found, missing)
        completed.append(frame)
    return completed
