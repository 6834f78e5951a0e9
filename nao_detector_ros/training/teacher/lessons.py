"""Train a teacher on a job's frames, and get from it what the student networks learn."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.decomposition import PCA

from nao_detector_ros.training.data.splits import thin_out
from nao_detector_ros.training.job import TrainingJob
from nao_detector_ros.training.teacher import labels
from nao_detector_ros.training.teacher.backbone import BASE, cached_tokens
from nao_detector_ros.training.teacher.head import Example, TeacherHead, train_head
from nao_detector_ros.training.teacher.views import zoomed_view
from onboard_common.arrays import Array
from onboard_common.progress import track
from onboard_common.training.detection.labels import LabelledFrame
from onboard_common.training.detection.scenes import TOKEN_COLUMNS, TOKEN_ROWS
from onboard_common.training.detection.teacher import DISTILLED_CHANNELS


@dataclass(frozen=True)
class LessonSettings:
    """How long the teacher trains. Raising a value gives a better teacher, and takes time."""

    steps: int = 2000
    zoomed_views_a_frame: float = 0.3  # DINOv2 takes about 0.3 s for each
    zoomed_share: float = 0.35  # of the pictures that the head learns from
    frames_for_pca: int = 100


SETTINGS = LessonSettings()


def teach(
    job: TrainingJob, frames: list[LabelledFrame], images: Array, weights: Array, cache: Path
) -> tuple[list[LabelledFrame], Array]:
    """Return the frames with corrected labels, and the features that a student should predict.

    `frames` end with the job's unlabelled ones. `weights` (N,) says how often each is drawn. DINOv2
    is slow, so it skips every other labelled frame of a long recording. Those keep their labels.
    The features are (N, TOKEN_ROWS, TOKEN_COLUMNS, DISTILLED_CHANNELS), and zero where skipped.
    """
    device, first_unlabelled = torch.device(job.device), len(frames) - len(job.unlabelled)
    labelled = thin_out(frames[:first_unlabelled])
    seen = [*labelled, *range(first_unlabelled, len(frames))]
    files = {
        index: cached_tokens(images[index], device, cache / "dinov2")
        for index in track(seen, "DINOv2")
    }
    examples = [(files[index], frames[index].objects) for index in labelled]
    zoomed = _zoomed_examples(frames, images, weights, len(labelled), device, cache)
    shares = np.append(
        (1 - SETTINGS.zoomed_share) * weights[labelled] / weights[labelled].sum(),
        np.full(len(zoomed), SETTINGS.zoomed_share / len(zoomed)),
    )
    head = _trained_head(job, examples + zoomed, shares, cache / "teacher")
    reduction = _fit_pca(list(files.values()))
    class_ids, frames = list(range(len(job.recipe.model.labels))), list(frames)
    features = np.zeros((len(frames), TOKEN_ROWS, TOKEN_COLUMNS, DISTILLED_CHANNELS), np.float16)
    for index in track(seen, "labelling"):
        tokens = torch.from_numpy(np.load(files[index])).float().numpy()
        found = head.detect(tokens, labels.SETTINGS.doubt_score)
        frames[index] = labels.correct_labels(frames[index], found, class_ids)
        reduced = reduction.transform(tokens.reshape(-1, BASE.channels)).reshape(
            *tokens.shape[:2], -1
        )
        features[index] = cv2.resize(reduced, (TOKEN_COLUMNS, TOKEN_ROWS))
    return frames, features


def _zoomed_examples(
    frames: list[LabelledFrame],
    images: Array,
    weights: Array,
    frames_seen: int,
    device: torch.device,
    cache: Path,
) -> list[Example]:
    """Make the zoomed views. They are the same in every run, so that the cache has their tokens."""
    objects, examples = [frame.objects for frame in frames], []
    for number in track(range(int(SETTINGS.zoomed_views_a_frame * frames_seen) + 1), "zooming"):
        picture, moved = zoomed_view(images, objects, weights, np.random.default_rng(number))
        examples.append((cached_tokens(picture, device, cache / "dinov2"), moved))
    return examples


def _trained_head(
    job: TrainingJob, examples: list[Example], weights: Array, folder: Path
) -> TeacherHead:
    """Return the head for these examples, and train it unless `folder` has it already."""
    classes = len(job.recipe.model.labels)
    # The head is cheap, so it trains fully unless the effort is under a tenth.
    steps = min(10 * job.recipe.steps(SETTINGS.steps), SETTINGS.steps)
    data = [(file.name, each.xyxy.tolist(), each.class_id.tolist()) for file, each in examples]
    digest = hashlib.sha256(repr([data, classes, steps, job.seed]).encode()).hexdigest()
    path = folder / f"{digest[:24]}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(job.seed)
        train_head(examples, weights, classes, steps, torch.device(job.device), path)
    return TeacherHead(path)


def _fit_pca(files: list[Path]) -> PCA:
    """Fit a whitening reduction to DISTILLED_CHANNELS on a sample of the files' tokens."""
    sample = files[:: len(files) // SETTINGS.frames_for_pca + 1]
    tokens = np.stack([np.load(file) for file in sample]).astype(np.float32)
    reduction = PCA(DISTILLED_CHANNELS, whiten=True, svd_solver="covariance_eigh")
    return reduction.fit(tokens.reshape(-1, BASE.channels))
