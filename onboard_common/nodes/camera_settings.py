"""The parameters of every node that reads a camera."""

from pydantic import Field, field_validator

from onboard_common.geometry.calibration import MAX_FOV, MIN_FOV, CameraHints
from onboard_common.geometry.camera_topics import ImageKind
from onboard_common.images.image_messages import KNOWN_ENCODINGS
from onboard_common.nodes.managed_node import ManagedSettings


class CameraSettings(ManagedSettings):
    """Each field is a ROS parameter. `ros2 param describe` shows its description."""

    threshold: float = Field(
        -1.0,
        ge=-1,
        le=1,
        description="Accept results from this score. A negative value uses the model's threshold.",
    )
    encoding: str = Field(
        "", description="Decode the images with this encoding, if their driver labels them wrongly."
    )
    image_kind: ImageKind = Field(
        "auto",
        description="Whether the images are `raw` or `rectified`. `auto` decides by the topic's "
        "name.",
    )
    fov: float = Field(
        0.0,
        ge=0,
        le=MAX_FOV,
        description="The horizontal field of view in degrees, for when there is no usable "
        "CameraInfo. 0 means unknown.",
    )
    queue_depth: int = Field(
        2,
        ge=1,
        le=1000,
        description="How many frames may wait. When the queue is full, the oldest is dropped.",
    )
    publish_vision_msgs: bool = Field(
        False, description="Also publish the results as vision_msgs, which must be installed."
    )

    @field_validator("encoding")
    @classmethod
    def _require_known_encoding(cls, encoding: str) -> str:
        if encoding and encoding not in KNOWN_ENCODINGS:
            raise ValueError(f"must be one of {', '.join(KNOWN_ENCODINGS)}")
        return encoding

    @field_validator("fov")
    @classmethod
    def _require_degrees(cls, fov: float) -> float:
        if 0 < fov < MIN_FOV:
            raise ValueError(f"must be in degrees, and at least {MIN_FOV:g}")
        return fov

    @property
    def hints(self) -> CameraHints:
        return CameraHints(self.image_kind, self.fov or None)
