"""Run real footage through the observer: false divers, ranges from behind, and all sizes."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from dare_ros.divers.detector import DIVER
from dare_ros.divers.findings import Diver
from dare_ros.observer import DiverObserver
from dare_ros.signs.classifier import Classifier
from dare_ros.training.divers.data_sources import source_of
from dare_ros.training.divers.real_frames import read_frames
from onboard_common.detection.boxes import box_iou
from onboard_common.geometry.camera import Camera
from onboard_common.images.frames import Frame, find_images, read_image
from onboard_common.images.scaling import resample
from onboard_common.training.detection.labels import true_boxes

EMPTY = range(2411, 2602)  # the numbers of the frames of `pool_sequence` that show nobody
PERIOD = 333_000_000  # nanoseconds between its frames
LOOPS = 3
FIELD_OF_VIEW = 80  # degrees; whether a range is known does not depend on it
SIZES = (20, 30, 45, 70, 150, 360, 700, 1100)  # pixels of a diver's longer side
VIEW = np.array([640, 360])
DIVERS_A_SIZE = 30


def ghost_rows(model: Classifier, divers: Path) -> Iterator[list[object]]:
    """Play the pool's frames until the swimmer leaves, and then loop the empty ones."""
    numbered = [(int(path.stem[5:]), path) for path in find_images(divers / "pool_sequence")]
    before = [path for number, path in numbered if number < EMPTY.start]
    empty = LOOPS * [path for number, path in numbered if number in EMPTY]
    observer = DiverObserver(model)
    is_listed = [
        bool(observer.observe(read_image(path), None, stamp=index * PERIOD).divers)
        for index, path in enumerate(before + empty)
    ]
    yield ["Before the swimmer leaves", len(before), sum(is_listed[: len(before)])]
    yield ["Empty, looped", len(empty), sum(is_listed[len(before) :])]


def empty_photo_rows(model: Classifier, divers: Path) -> Iterator[list[object]]:
    """Count the photos of fish, reefs and wrecks that list a diver, and that give one an id."""
    listed = [
        DiverObserver(model).observe(read_image(frame.path), None, stamp=PERIOD).divers or ()
        for frame in read_frames(divers, "val")
        if not len(true_boxes(frame.objects, DIVER))
    ]
    tracked = sum(any(diver.track_id for diver in each) for each in listed)
    yield [len(listed), sum(map(bool, listed)), tracked]


def range_rows(model: Classifier, divers: Path) -> Iterator[list[object]]:
    """Count the divers who get a range from one camera while they swim away."""
    listed: list[Diver] = []
    for frame in read_frames(divers, "val"):
        if source_of(frame.path).is_from_behind:
            picture = read_image(frame.path)
            cameras = (Camera.from_fov(FIELD_OF_VIEW, picture.size), None)
            listed += DiverObserver(model).observe(picture, None, cameras).divers or ()
    yield ["Swimming away", len(listed), sum(bool(each.position.range) for each in listed)]


def size_rows(model: Classifier, divers: Path) -> Iterator[list[object]]:
    """Shrink or enlarge real frames about their diver, and count who is found at the threshold."""
    frames = [each for each in read_frames(divers, "val") if source_of(each.path).has_parts]
    frames = frames[:: len(frames) // DIVERS_A_SIZE][:DIVERS_A_SIZE]
    for size in SIZES:
        found = 0
        for frame in frames:
            picture = read_image(frame.path).bgr()
            own = np.array(picture.shape[1::-1])
            box = true_boxes(frame.objects, DIVER)[0].reshape(2, 2) * own
            scale = size / np.ptp(box, axis=0).max()
            width, height = np.round(own * scale).astype(int).tolist()
            shift = VIEW / 2 - scale * box.mean(0)
            view = cv2.warpAffine(
                resample(picture, (width, height)),
                np.column_stack([np.eye(2), shift]),
                VIEW.tolist(),
                borderValue=np.median(picture[:, [0, -1]], (0, 1)).tolist(),
            )
            truth = (scale * box + shift).clip(0, VIEW).reshape(1, 4)
            found += any(
                each.score >= model.diver_threshold and box_iou(np.array([each.box]), truth) > 0.3
                for each in model.find(Frame(view)).divers
            )
        yield [size, len(frames), found]
