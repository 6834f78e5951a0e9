"""A whole training run of the markings network, which `nao-detector train-markings` starts."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from nao_detector_ros.markings.found import MARK_KINDS
from nao_detector_ros.markings.grid import HEIGHT, INPUT_SIZE
from nao_detector_ros.training.data.scenes import SceneMaker
from nao_detector_ros.training.data.splits import sampling_weights
from nao_detector_ros.training.markings.pictures import (
    FIELD,
    PAINT,
    SIZE,
    MarkedPicture,
    marks_at,
    random_view,
)
from nao_detector_ros.training.markings.rendering import FieldRenderer
from nao_detector_ros.training.markings.student import train_student
from nao_detector_ros.training.markings.teacher import Example, MarkingsTeacher
from nao_detector_ros.training.teacher.backbone import COLUMNS, ROWS, SMALL, cached_tokens
from nao_detector_ros.training.training_data import render_robots
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.errors import InputError
from onboard_common.images.drawing import contact_sheet
from onboard_common.images.recording import save_picture
from onboard_common.progress import track
from onboard_common.training.detection.degradation import degrade
from onboard_common.training.detection.labels import LabelledFrame, true_boxes
from onboard_common.training.detection.scenes import decode_images, draw_index

PENALTY_MARK = MARK_KINDS.index("penalty_mark")


@dataclass(frozen=True)
class RecipeSettings:
    """How much is made and trained at an effort of 1. Raising a count takes more time."""

    frames_a_source: int = 350  # at most; DINOv2 takes up to 0.4 s for each picture
    teacher_renders: int = 480
    teacher_views_a_mask: int = 1  # zoomed views, beside each masked picture itself
    teacher_steps: int = 2000
    teacher_masked_share: float = 0.3  # of its pictures; the others are renders
    student_steps: int = 14000
    # The shares of the student's pictures that are model-labelled frames, renders, and masked ones.
    student_shares: tuple[float, float, float] = (0.58, 0.36, 0.06)
    fresh_render_share: float = 0.35  # rendering is slow, so the others are views of earlier ones
    kept_renders: int = 500
    robot_renders: int = 400
    min_room_rows: int = 3  # of tokens; a lower strip shows too little of a room
    sheet_pictures: int = 48


SETTINGS = RecipeSettings()


@dataclass(frozen=True)
class MarkingsJob:
    """The inputs of one run."""

    # Sets of frames without masks. Some have boxes of robots and balls, or of penalty marks.
    sources: list[list[LabelledFrame]]
    penalty_class: int  # the class id of those marks
    masked: list[MarkedPicture]
    mesh: Path | None
    cache: Path
    effort: float
    seed: int
    device: torch.device

    def scaled(self, count: int) -> int:
        """Scale a count by the effort."""
        return max(round(count * self.effort), 1)

    def tokens_file(self, pixels: Array) -> Path:
        """Return the file of a picture's DINOv2 tokens, which is made if the cache lacks it."""
        return cached_tokens(pixels, self.device, self.cache / "dinov2", SMALL)


def train_markings(job: MarkingsJob, path: Path, sheet: Path, checkpoints: Path) -> None:
    """Write the network to `path`, and a `sheet` of pictures with the teacher's labels."""
    frames = [frame for source in job.sources for frame in _sample(source, job)]
    images, weights = decode_images([frame.path for frame in frames]), sampling_weights(frames)
    files = [job.tokens_file(image) for image in track(list(images), "DINOv2")]
    masked = [(each, job.tokens_file(each.pixels)) for each in track(job.masked, "masks")]
    render = FieldRenderer(_find_rooms(masked, images, files), _objects(job, frames, images))
    teacher = _train_teacher(job, masked, render, checkpoints / "teacher.pt")
    real = [
        _with_boxed_marks(teacher.label(image, file), frame, job.penalty_class)
        for frame, image, file in zip(track(frames, "labelling"), images, files, strict=True)
    ]
    cumulative = weights.cumsum()
    _save_sheet(real, cumulative, sheet)
    renders: deque[MarkedPicture] = deque(maxlen=SETTINGS.kept_renders)

    def draw(random: np.random.Generator) -> MarkedPicture:
        source = random.choice(3, p=SETTINGS.student_shares)
        if source == 0:
            return random_view(real[draw_index(cumulative, random)], random)
        if source == 1:
            if renders and random.random() > SETTINGS.fresh_render_share:
                return random_view(renders[random.integers(len(renders))], random)
            renders.append(render(random))
            return renders[-1]
        return random_view(job.masked[random.integers(len(job.masked))], random)

    steps = job.scaled(SETTINGS.student_steps)
    train_student(draw, steps, job.seed, job.device, checkpoints / "student.pt", path)


def _sample(frames: list[LabelledFrame], job: MarkingsJob) -> list[LabelledFrame]:
    """Return a random part of the frames, in which short recordings have more than their share."""
    count = min(job.scaled(SETTINGS.frames_a_source), len(frames))
    random = np.random.default_rng(job.seed)
    picked = random.choice(len(frames), count, replace=False, p=sampling_weights(frames))
    return [frames[index] for index in sorted(picked)]


def _find_rooms(masked: Sequence[Example], images: Array, files: Sequence[Path]) -> list[Array]:
    """Return the tops of the frames, down to where the carpet begins, to stand behind renders.

    A linear probe on the tokens of the masked pictures tells the carpet well enough for that.
    """
    tokens = np.concatenate(
        [np.load(file)[::2, ::3].reshape(-1, SMALL.channels) for _, file in masked]
    )
    shares = [cv2.resize(each.mask[..., FIELD], (COLUMNS, ROWS))[::2, ::3] for each, _ in masked]
    probe = LogisticRegression(C=0.01, max_iter=300).fit(tokens, np.ravel(shares) > 127)
    rooms = []
    for image, file in zip(images, files, strict=True):
        is_field = probe.predict(np.load(file).reshape(-1, SMALL.channels)).reshape(ROWS, COLUMNS)
        clear_rows = int(np.append(is_field.sum(1) > 1, True).argmax())
        if clear_rows >= SETTINGS.min_room_rows:
            rooms.append(image[: clear_rows * HEIGHT // ROWS])
    if not rooms:
        raise InputError("no frame shows the room above the field: add frames of an upper camera")
    return rooms


def _objects(job: MarkingsJob, frames: list[LabelledFrame], images: Array) -> SceneMaker:
    """Return the source of the robots, balls and legs that stand on the rendered fields."""
    if job.mesh is None:
        return SceneMaker(frames, images)
    count = job.scaled(SETTINGS.robot_renders)
    robots, own_bodies = render_robots(job.mesh, count, job.cache, job.seed)
    return SceneMaker(frames, images, rendered=robots, own_bodies=own_bodies)


def _train_teacher(
    job: MarkingsJob, masked: list[Example], render: FieldRenderer, checkpoint: Path
) -> MarkingsTeacher:
    random = np.random.default_rng(job.seed)
    views = [random_view(each, random) for each in job.masked * SETTINGS.teacher_views_a_mask]
    renders = [render(random) for _ in range(job.scaled(SETTINGS.teacher_renders))]
    examples = masked + [
        (each, job.tokens_file(degrade(each.pixels, random)))
        for each in track(views + renders, "renders")
    ]
    counts = [len(masked) + len(views), len(renders)]
    shares = np.array([SETTINGS.teacher_masked_share, 1 - SETTINGS.teacher_masked_share])
    torch.manual_seed(job.seed)
    steps = job.scaled(SETTINGS.teacher_steps)
    return MarkingsTeacher(
        examples, np.repeat(shares / counts, counts), steps, job.device, checkpoint
    )


def _with_boxed_marks(picture: MarkedPicture, frame: LabelledFrame, class_id: int) -> MarkedPicture:
    """Add the penalty marks that the frame has boxes for, and wipe them from the lines' mask."""
    boxes = true_boxes(frame.objects, class_id) * (SIZE * 2)
    if not len(boxes):
        return picture
    for left, top, right, bottom in boxes.astype(int):
        picture.mask[top:bottom, left:right, PAINT] = 0
    centres, count = (boxes[:, :2] + boxes[:, 2:]) / 2, len(boxes)
    boxed = marks_at(centres, np.full(count, PENALTY_MARK), np.zeros(count, bool))
    others = picture.marks[picture.marks.class_id != PENALTY_MARK]
    return replace(picture, marks=Detections.concatenate([others, boxed]))


def draw_labels(picture: MarkedPicture) -> Array:
    """Return a copy with red paint, a dimmed room, and the first letter of each sure mark."""
    pixels = picture.pixels.copy()
    pixels[picture.mask[..., FIELD] < 128] //= 3
    pixels[picture.mask[..., PAINT] >= 128] = (0, 0, 255)
    sure = picture.marks[~picture.marks.data["ignored"]]
    for box, kind in zip(sure.xyxy, sure.class_id, strict=True):
        corner = ((box[:2] + box[2:]) / 2 + (-12, 12)).astype(int).tolist()
        cv2.putText(pixels, MARK_KINDS[kind][0], corner, 0, 1.2, (0, 255, 255), 3)
    return pixels


def _save_sheet(pictures: list[MarkedPicture], cumulative: Array, path: Path) -> None:
    """Save a sample of the labelled pictures, drawn as often as the student draws them."""
    places = (np.arange(SETTINGS.sheet_pictures) + 0.5) / SETTINGS.sheet_pictures * cumulative[-1]
    tiles = [(draw_labels(pictures[index]), "") for index in np.searchsorted(cumulative, places)]
    save_picture(path, contact_sheet(tiles, columns=6, tile=INPUT_SIZE))
