"""Prepare what both networks learn from: decoded frames, a teacher's labels, and renders."""

import os
import sys
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import torch

from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.training.data import views
from nao_detector_ros.training.data.robot_colours import RobotCutout, colour_robot
from nao_detector_ros.training.data.scenes import SceneMaker
from nao_detector_ros.training.data.splits import sampling_weights
from nao_detector_ros.training.job import TrainingJob
from onboard_common.arrays import Array
from onboard_common.images.frames import Frame
from onboard_common.progress import track
from onboard_common.training.detection.labels import LabelledFrame
from onboard_common.training.detection.scenes import FULL_SIZE, decode_images
from onboard_common.training.detection.teacher import CHANNELS, TeacherHead, complete_labels

MESH_CREDIT = "Renders of the NAO V6 mesh of B-Human's simulator (Copyright (c) 2024 B-Human)"


@dataclass(frozen=True)
class DataSettings:
    """How the sources of training data are mixed and labelled."""

    # How often a frame of `--other-views` is drawn, relative to one of a NAO's own cameras. Raising
    # it brings more variety, and moves the training away from the task.
    other_views_weight: float = 0.2
    teacher_steps: int = 2500  # for the head on DINOv2; a run of very low effort takes fewer
    # The scores from which a teacher's box becomes a label. Lowering them teaches its mistakes.
    dinov2_label_score: float = 0.65
    model_label_score: float = 0.75
    # A model's box between this score and the above is left out of the loss. Raising it teaches
    # more real objects as background.
    model_doubt_score: float = 0.4
    # A longer run renders more poses, up to a limit. Each takes about 0.13 s.
    verifier_steps_a_render: int = 4
    max_renders: int = 2100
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
    if job.mesh:
        robots, own_bodies = _render_robots(job, job.mesh, cache)
        credits.append(MESH_CREDIT)
    frames = training + job.other_views + job.unlabelled
    images = decode_images([frame.path for frame in frames])
    weights = sampling_weights(frames)
    weights[len(training) : len(training) + len(job.other_views)] *= SETTINGS.other_views_weight
    weights /= weights.sum()
    if job.teacher == "dinov2":
        from onboard_common.training.detection import dinov2  # imports timm, which is slow

        device = torch.device(job.device)
        features = dinov2.dense_features(images, CHANNELS, device, cache / "dinov2")
        frames = _label_with_dinov2(job, frames, features, weights, checkpoints)
        credits.append(dinov2.CREDIT)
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


def _render_robots(
    job: TrainingJob, mesh: Path, cache: Path
) -> tuple[list[RobotCutout], list[RobotCutout]]:
    """Return cutouts of other robots, and of the parts of its own body that a camera sees."""
    if sys.platform == "linux":  # EGL needs no screen, and must be chosen before MuJoCo loads
        os.environ.setdefault("MUJOCO_GL", "egl")
    from nao_detector_ros.simulation.renderer import OWN_BODY_EVERY, render_sprites

    count = job.recipe.steps(job.recipe.verifier_steps) // SETTINGS.verifier_steps_a_render
    count = min(max(count, OWN_BODY_EVERY), SETTINGS.max_renders)
    random = np.random.default_rng(job.seed)
    robots: list[RobotCutout] = []
    own_bodies: list[RobotCutout] = []
    for sprite in track(render_sprites(mesh, count, cache / "sprites"), "colouring"):
        cutouts = own_bodies if sprite.posture == "own" else robots
        cutouts += [colour_robot(sprite, random) for _ in range(SETTINGS.colourings_a_render)]
    return robots, own_bodies


def _label_with_dinov2(
    job: TrainingJob,
    frames: list[LabelledFrame],
    features: Array,
    weights: Array,
    checkpoints: Path,
) -> list[LabelledFrame]:
    """Train a detection head on DINOv2's features, and complete every frame's labels with it."""
    classes, labelled = len(job.recipe.model.labels), len(frames) - len(job.unlabelled)
    # The head is cheap, so it trains fully unless the effort is under a tenth.
    steps = min(10 * job.recipe.steps(SETTINGS.teacher_steps), SETTINGS.teacher_steps)
    torch.manual_seed(job.seed)
    head = TeacherHead(classes).to(job.device)
    head.learn(
        features,
        [frame.objects[frame.objects.class_id < classes] for frame in frames],
        weights[:labelled] / weights[:labelled].sum(),
        steps,
        checkpoints / "teacher.pt",
    )
    return [
        complete_labels(frame, head.detect(frame_features), SETTINGS.dinov2_label_score, classes)
        for frame, frame_features in zip(track(frames, "labelling"), features, strict=True)
    ]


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
            found = teacher.detect(Frame(image), SETTINGS.model_doubt_score)
            found = replace(found, xyxy=found.xyxy / FULL_SIZE)[np.isin(found.class_id, missing)]
            frame = complete_labels(frame, found, SETTINGS.model_label_score, classes)
        completed.append(frame)
    return completed
