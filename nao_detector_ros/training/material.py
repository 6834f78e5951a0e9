"""What both networks learn from: frames whose labels a teacher has completed, and renders."""

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.training.data.dressing import RobotCutout, dress
from nao_detector_ros.training.data.scenes import SceneMaker
from nao_detector_ros.training.data.splits import sampling_weights
from nao_detector_ros.training.job import Job
from onboard_common.arrays import Array
from onboard_common.images.frames import Frame
from onboard_common.progress import track
from onboard_common.training.detection import dinov2
from onboard_common.training.detection.labels import LabelledFrame
from onboard_common.training.detection.scenes import FULL_SIZE, decode_images
from onboard_common.training.detection.teacher import CHANNELS, TeacherHead, complete_labels

OTHER_VIEWS_WEIGHT = 0.2  # other cameras and other robots bring variety, but are not the task
TEACHER_STEPS = 2500
SURE_FOR_DINOV2, SURE_FOR_A_MODEL = 0.65, 0.75  # a wrong label is learnt, so these are strict
DOUBTFUL_FOR_A_MODEL = 0.4
SPRITES, DRESSINGS = 2100, 4
MESH_CREDIT = "Renders of the NAO V6 mesh of B-Human's simulator (Copyright (c) 2024 B-Human)"


@dataclass(frozen=True)
class Material:
    scenes: SceneMaker
    features: Array | None = None  # the teacher's, of the scenes' images
    credits: tuple[str, ...] = ()


def prepare(job: Job, training: list[LabelledFrame], checkpoints: Path) -> Material:
    cache, credits, features = job.cache or checkpoints, [], None
    rendered, own_bodies = _renders(job, job.mesh, cache) if job.mesh else ([], [])
    credits += [MESH_CREDIT] * bool(job.mesh)
    frames = training + job.other_views + job.unlabelled
    images, weights = decode_images([frame.path for frame in frames]), sampling_weights(frames)
    weights[len(training) : len(training) + len(job.other_views)] *= OTHER_VIEWS_WEIGHT
    weights /= weights.sum()
    if job.teacher == "dinov2":
        features = dinov2.dense_features(
            images, CHANNELS, torch.device(job.device), cache / "dinov2"
        )
        frames = _taught_by_dinov2(job, frames, features, weights, checkpoints)
        credits.append(dinov2.CREDIT)
    elif teacher := job.teacher or job.start:
        # A model that is adapted to frames with only robots labelled so keeps its other classes.
        frames = _taught_by_model(teacher, frames, images)
    scenes = SceneMaker(frames, images, weights, rendered, own_bodies, job.other_views)
    return Material(scenes, features, tuple(credits))


def _renders(job: Job, mesh: Path, cache: Path) -> tuple[list[RobotCutout], list[RobotCutout]]:
    """Other robots, and views of the own body."""
    if sys.platform == "linux":  # with no screen, and chosen before MuJoCo loads
        os.environ.setdefault("MUJOCO_GL", "egl")
    from nao_detector_ros.simulation.renderer import OWN_BODY_EVERY, render_sprites

    count = min(max(10 * job.recipe.steps(SPRITES), OWN_BODY_EVERY), SPRITES)
    random = np.random.default_rng(job.seed)
    others: list[RobotCutout] = []
    own_bodies: list[RobotCutout] = []
    for sprite in track(render_sprites(mesh, count, cache / "sprites"), "dressing"):
        dressed = own_bodies if sprite.posture == "own" else others
        dressed += [dress(sprite, random) for _ in range(DRESSINGS)]
    return others, own_bodies


def _taught_by_dinov2(
    job: Job, frames: list[LabelledFrame], features: Array, weights: Array, checkpoints: Path
) -> list[LabelledFrame]:
    classes, labelled = len(job.recipe.model.labels), len(frames) - len(job.unlabelled)
    torch.manual_seed(job.seed)
    head = TeacherHead(classes).to(job.device)
    head.learn(
        features,
        [frame.objects[frame.objects.class_id < classes] for frame in frames],
        weights[:labelled] / weights[:labelled].sum(),
        min(10 * job.recipe.steps(TEACHER_STEPS), TEACHER_STEPS),
        checkpoints / "teacher.pt",
    )
    return [
        complete_labels(frame, head.detect(own), SURE_FOR_DINOV2, classes)
        for frame, own in zip(track(frames, "labelling"), features, strict=True)
    ]


def _taught_by_model(
    teacher: Detector, frames: list[LabelledFrame], images: Array
) -> list[LabelledFrame]:
    """Only unlabelled classes: a model's mistakes on labelled ones are what is to be unlearnt."""
    classes, taught = len(teacher.manifest.labels), []
    for frame, image in zip(track(frames, "labelling"), images, strict=True):
        if missing := [each for each in range(classes) if not frame.is_labelled(each)]:
            found = teacher.detect(Frame(image), DOUBTFUL_FOR_A_MODEL)
            found = replace(found, xyxy=found.xyxy / FULL_SIZE)[np.isin(found.class_id, missing)]
            frame = complete_labels(frame, found, SURE_FOR_A_MODEL, classes)
        taught.append(frame)
    return taught
