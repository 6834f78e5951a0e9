"""Training scenes on disk, with the outputs of the frozen networks, which cost most to compute."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.models.onnx_network import OnnxNetwork
from onboard_common.training.detection.scenes import Scene

# The names of the arrays that a network may take as input.
PIXELS = "pixels"  # BGR bytes (H, W, 3), with their contrast normalised
FEATURES = "features"  # DINOv2's tokens (rows, columns, channels)
SMALL_GRID = "small_grid"  # the output (channels, rows, columns) of `fast`'s network

JPEG_QUALITY = 92


@dataclass(frozen=True)
class Example:
    """One training scene."""

    inputs: Mapping[str, Array]
    objects: Detections
    """The true objects, in pixels."""
    size: tuple[int, int]
    """The scene's width and height in pixels."""


@dataclass(frozen=True)
class SceneBank:
    """A folder with one file for each numbered scene, so that an interrupted run resumes."""

    folder: Path

    def fill(
        self,
        numbers: Iterable[int],
        make: Callable[[int], Scene],
        frozen: Mapping[str, OnnxNetwork],
    ) -> None:
        """Make and store the scenes that are not there yet, each with every frozen output."""
        self.folder.mkdir(exist_ok=True)
        for number in numbers:
            if not (path := self._path(number)).exists():
                _write(path, make(number), frozen)

    def read(self, number: int, inputs: Collection[str]) -> Example:
        """Return a scene with only the named inputs, since the others take time to load."""
        with np.load(self._path(number)) as stored:
            arrays = {name: stored[name] for name in inputs}
            if PIXELS in arrays:
                arrays[PIXELS] = cv2.imdecode(arrays[PIXELS], cv2.IMREAD_COLOR)
            boxes, data = stored["boxes"], {key: stored[key] for key in ("ignored", "attributes")}
            objects = Detections(boxes, np.ones(len(boxes)), stored["classes"], data)
            return Example(arrays, objects, tuple(stored["size"].tolist()))

    def _path(self, number: int) -> Path:
        return self.folder / f"{number:06}.npz"


def _write(path: Path, scene: Scene, frozen: Mapping[str, OnnxNetwork]) -> None:
    arrays = {name: run(scene.pixels[None])[0].astype(np.float16) for name, run in frozen.items()}
    _, jpeg = cv2.imencode(".jpg", scene.pixels, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))
    draft = path.with_suffix(".part.npz")
    np.savez(
        draft,
        size=scene.pixels.shape[1::-1],
        boxes=scene.objects.xyxy,
        classes=scene.objects.class_id,
        ignored=scene.objects.data["ignored"],
        attributes=scene.objects.data["attributes"],
        **arrays | {PIXELS: jpeg},
    )
    draft.replace(path)
