"""`dare_node`: finds divers in camera images and reads their signs.

It publishes a DiverArray and a DiverAction for each frame.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from onboard_vision.msg import DiverAction, DiverArray
from pydantic import Field
from visualization_msgs.msg import MarkerArray

from dare_ros.caddian.language import choose_language, load_language
from dare_ros.drawing import annotate
from dare_ros.nodes.markers import to_markers
from dare_ros.nodes.standard_outputs import (
    to_classification,
    to_diver_detections,
    to_hand_detections,
)
from dare_ros.observer import DiverObserver
from dare_ros.results import action_fields, track_fields
from dare_ros.signs.classifier import Classifier
from dare_ros.signs.models import model_folder
from dare_ros.stereo.pairing import DEFAULT_TOLERANCE, LEFT, RIGHT, Pairer
from onboard_common.errors import InputError
from onboard_common.geometry.calibration import Calibrator
from onboard_common.geometry.camera_topics import info_topic_beside
from onboard_common.images.frames import Frame
from onboard_common.nodes.camera_node import OUTPUT_DEPTH, Arrival, CameraNode
from onboard_common.nodes.camera_settings import CameraSettings
from onboard_common.nodes.diagnostics import Health
from onboard_common.nodes.own_messages import make_ros_message
from onboard_common.nodes.runner import run_with_ros
from onboard_common.nodes.standard_messages import require_messages

PAIRING_SLACK = 8  # frames by which one camera may run ahead of the other

# Each of these holds the left camera's entry and then the right camera's.
IMAGE_TOPICS = ("left/image_rect_color", "right/image_rect_color")
FALLBACK_TOPICS = (("left/image_raw", "left/image"), ("right/image_raw", "right/image"))
INFO_TOPICS = ("left/camera_info", "right/camera_info")


class DareSettings(CameraSettings):
    """The parameters of `dare_node`, besides those that every camera node has."""

    model: str = Field(
        "",
        description="A model folder, or the name of a shipped model: `default`, `fast` or `scuba`. "
        "Empty means `default`, or `scuba` for the language `scuba`.",
    )
    language: str = Field(
        "",
        description="The language that caddian_node was given. It only serves to choose the model, "
        "or to refuse one that was made for another language.",
    )
    threads: int = Field(1, ge=1, le=64, description="How many threads the diver detector may use.")
    camera_frame: str = Field(
        "", description="The frame of the RViz markers. Empty means the left image's own frame."
    )
    stereo_tolerance: float = Field(
        DEFAULT_TOLERANCE,
        ge=0,
        le=0.5,
        description="Pair a left and a right image if their stamps differ by at most this many "
        "seconds.",
    )
    side_by_side: bool = Field(
        False, description="Split each image on the left topic into a left and a right view."
    )
    mono: bool = Field(False, description="Use one camera, on the left topic.")
    diver_threshold: float = Field(
        -1.0,
        ge=-1,
        le=1,
        description="List a diver from this score. A negative value uses the model's threshold.",
    )


class DareNode(CameraNode[DareSettings]):
    """Pairs the cameras' images, runs DiverObserver on each pair, and publishes what it saw."""

    LIVE_PARAMETERS = CameraNode.LIVE_PARAMETERS | {"diver_threshold"}

    def __init__(self) -> None:
        super().__init__("dare_node", DareSettings(), "diver/debug_image")
        self._actions = self.create_lifecycle_publisher(DiverAction, "diver/action", OUTPUT_DEPTH)
        self._tracks = self.create_lifecycle_publisher(DiverArray, "diver/tracks", OUTPUT_DEPTH)
        self._markers = self.create_publisher(MarkerArray, "diver/markers", 1)

    def load(self) -> None:
        if self.settings.mono and self.settings.side_by_side:
            raise InputError("mono and side_by_side cannot both be true")
        if self.settings.publish_vision_msgs:
            self._add_vision_outputs()
        language = self.settings.language
        self._model = model_folder(self.settings.model or load_language(language).usual_model)
        # A field of view gives no baseline, so it is of no use for the right view.
        hints = self.settings.hints
        self._calibrators = Calibrator(hints), Calibrator(replace(hints, fov=None))
        self._classifier = Classifier(self._model, self.settings.threads)
        choose_language(language, self._classifier.manifest.labels)  # it refuses a mismatch

    def _add_vision_outputs(self) -> None:
        vision = require_messages("vision_msgs", "publish_vision_msgs")
        for kind, topic, convert in (
            (vision.Classification, "diver/classification", to_classification),
            (vision.Detection2DArray, "diver/detections", to_hand_detections),
            (vision.Detection2DArray, "diver/track_detections", to_diver_detections),
        ):
            self.add_standard_output(kind, topic, partial(convert, vision))

    def start(self) -> None:
        self._observer = DiverObserver(self._classifier)
        depth = self.settings.queue_depth + PAIRING_SLACK
        self._pairer: Pairer[Arrival] = Pairer(self.settings.stereo_tolerance, depth)
        left, right = map(self.resolve_topic_name, IMAGE_TOPICS)
        is_mono = self.settings.mono or (left == right and not self.settings.side_by_side)
        # Subscribe to CameraInfo first, so that one which arrives with a frame is read before it.
        for side in (LEFT,) if is_mono else (LEFT, RIGHT):
            self._subscribe_info(side)
        if is_mono:
            self._subscribe_view(LEFT, lambda image: self._on_pair(image, image.frame))
        elif self.settings.side_by_side:
            self._subscribe_view(LEFT, lambda both: self._on_pair(both, *both.frame.halves()))
        else:
            for side in (LEFT, RIGHT):
                self._subscribe_view(side, partial(self._on_view, side))

    def _subscribe_info(self, side: int) -> None:
        topic, calibrator = INFO_TOPICS[side], self._calibrators[side]
        if not self.settings.side_by_side:
            self.subscribe_info(topic, IMAGE_TOPICS[side], calibrator)
            return
        # Only one CameraInfo topic fits beside a side-by-side image. It describes the left view.
        beside = info_topic_beside(self.resolve_topic_name(IMAGE_TOPICS[LEFT]))
        self.subscribe_info(topic, topic, calibrator, [beside] if side == LEFT else [])

    def _subscribe_view(self, side: int, on_image: Callable[[Arrival], None]) -> None:
        """Subscribe to one camera. Unless the user remapped it, other usual names work too."""
        topic = IMAGE_TOPICS[side]
        self.subscribe(topic, on_image, [] if self.is_remapped(topic) else FALLBACK_TOPICS[side])

    def _on_view(self, side: int, image: Arrival) -> None:
        """Queue one camera's image, and process the pair if this completes one."""
        before = self._pairer.unpaired
        pair = self._pairer.add(side, image.stamp, image)
        if lost := self._pairer.unpaired - before:
            # If the partner was overtaken or lost, the stamps are not to blame, so do not warn.
            text = "dropped frames with no partner within stereo_tolerance"
            self.drop("unpaired", None if self.is_missing_frames else text, lost)
        if pair:
            left, right = pair
            # The latency counts from the arrival of the later image.
            left = replace(left, arrived_at=image.arrived_at)
            self._on_pair(left, left.frame, right.frame, right)

    def _on_pair(
        self,
        image: Arrival,
        left: Frame,
        right: Frame | None = None,
        right_image: Arrival | None = None,
    ) -> None:
        """Observe one pair of views, or a single view, and publish the results.

        `image` is the message that held the left view. If it did not hold the right view too,
        `right_image` is the message that did.
        """
        header, settings = image.header, self.settings
        cameras = (
            image.camera(self._calibrators[LEFT], left.size),
            (right_image or image).camera(self._calibrators[RIGHT], right.size) if right else None,
        )
        diver_threshold = None if settings.diver_threshold < 0 else settings.diver_threshold
        seen = self._observer.observe(
            left, right, cameras, image.stamp, self.threshold, diver_threshold
        )

        tracks = DiverArray(header=header, **track_fields(seen, make_ros_message))
        self._tracks.publish(tracks)
        self._actions.publish(DiverAction(header=header, **action_fields(seen, make_ros_message)))
        self.finish_frame(image, seen, partial(annotate, left, right, seen))
        if self._markers.get_subscription_count():
            self._markers.publish(to_markers(tracks, settings.camera_frame))
        self.report_rig(cameras[LEFT], self._observer.problems)

    def check_health(self) -> Health:
        health = super().check_health()
        if self.is_active:
            health.values |= self.model_values(self._model, self._classifier.manifest.threshold)
            if self._pairer.skew is not None:
                health.values["stereo skew (ms)"] = f"{self._pairer.skew * 1e3:.1f}"
        return health


def main() -> None:
    run_with_ros(lambda stop: DareNode().run(stop))
