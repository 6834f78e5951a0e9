"""`dare_node`: stereo images in, DiverAction out."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from onboard_vision.msg import DiverAction
from pydantic import Field

from dare_ros.classifier import Classifier
from dare_ros.pairing import DEFAULT_TOLERANCE, LEFT, RIGHT, Pairer
from onboard_common.bags import stamp_of
from onboard_common.errors import InputError
from onboard_common.frames import Frame
from onboard_common.nodes.camera_node import OUTPUT_DEPTH, CameraNode, CameraSettings
from onboard_common.nodes.runner import run_with_ros

PAIRING_SLACK = 8  # frames by which one camera may run ahead of the other
UNKNOWN = dict.fromkeys(
    ("hand_x_min", "hand_y_min", "hand_x_max", "hand_y_max", "bearing", "elevation", "range"),
    math.nan,
)


class DareSettings(CameraSettings):
    model: str = Field("", description="A model folder, as `dare train` writes it. Required.")
    stereo_tolerance: float = Field(
        DEFAULT_TOLERANCE, ge=0, le=0.5, description="Seconds by which a pair's stamps may differ."
    )


class DareNode(CameraNode[DareSettings]):
    def __init__(self) -> None:
        super().__init__("dare_node", DareSettings())
        self._actions = self.create_lifecycle_publisher(DiverAction, "diver/action", OUTPUT_DEPTH)

    def load(self) -> None:
        if not self.settings.model:
            raise InputError(
                "dare_node needs a model: make one with `dare train DATA --output DIR` and set "
                "the parameter model:=DIR"
            )
        self._classifier = Classifier(Path(self.settings.model).expanduser())

    def start(self) -> None:
        depth = self.settings.queue_depth + PAIRING_SLACK
        self._pairer: Pairer[tuple[Any, Frame]] = Pairer(self.settings.stereo_tolerance, depth)
        self.subscribe("left/image_rect_color", partial(self._on_frame, LEFT))
        self.subscribe("right/image_rect_color", partial(self._on_frame, RIGHT))

    def _on_frame(self, side: int, image: Any, frame: Frame) -> None:
        before = self._pairer.unpaired
        pair = self._pairer.add(side, stamp_of(image), (image.header, frame))
        if lost := self._pairer.unpaired - before:
            self.drop("unpaired", "dropped frames with no partner within stereo_tolerance", lost)
        if pair:
            (header, left), (_, right) = pair
            action = self._classifier.classify(left, right, self.threshold)
            self._actions.publish(
                DiverAction(
                    header=header,
                    label=action.label,
                    score=action.score,
                    accepted=action.accepted,
                    **UNKNOWN,
                )
            )
            self.processed += 1


def main() -> None:
    run_with_ros(lambda stop: DareNode().run(stop))
