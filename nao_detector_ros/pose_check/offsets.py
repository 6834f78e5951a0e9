"""Corrections to the camera poses in /tf, and the parameter file that holds them."""

from pathlib import Path
from typing import Annotated

import yaml
from pydantic import Field, RootModel, ValidationError

from onboard_common.errors import InputError
from onboard_common.geometry.pose import OPTICAL_IN_BODY, Pose
from onboard_common.problems import Problem
from onboard_common.settings import Record
from onboard_common.yaml_file import YamlFile

MAX_ANGLE = 0.3  # radians; a larger number was probably meant as degrees
MAX_STAMP_OFFSET = 0.25  # seconds
NODE_PATTERN = "/**/nao_detector_node"

Angle = Annotated[float, Field(ge=-MAX_ANGLE, le=MAX_ANGLE)]


def tilted(pitch: float, roll: float) -> Pose:
    """Return the pose, in a camera's optical frame, of that frame after a further pitch and roll.

    As in REP 103, a positive pitch looks down, and a positive roll lowers the camera's right side.
    """
    return OPTICAL_IN_BODY.inverse() @ Pose.from_angles(roll=roll, pitch=pitch) @ OPTICAL_IN_BODY


class PoseOffsets(Record):
    """What `nao-detector calibrate` finds. These are parameters of the nodes."""

    calibrated_frames: list[str] = Field(
        [], description="The optical frames of the cameras that the next two lists correct."
    )
    pitch_offsets: list[Angle] = Field(
        [], description="For each of those frames, the radians by which it really looks lower."
    )
    roll_offsets: list[Angle] = Field(
        [], description="For each of those frames, the radians by which its right side is lower."
    )
    stamp_offset: float = Field(
        0.0,
        ge=-MAX_STAMP_OFFSET,
        le=MAX_STAMP_OFFSET,
        description="The seconds that are added to an image's stamp when its pose is looked up.",
    )

    def pose_stamp(self, image_stamp: int) -> int:
        """Return the stamp, in nanoseconds, at which /tf has an image's pose. 0 stays 0."""
        return image_stamp and max(image_stamp + round(self.stamp_offset * 1e9), 1)

    def corrected(self, pose: Pose, frame: str) -> Pose:
        """Return the true pose of the optical `frame`, given its pose in /tf."""
        if frame not in self.calibrated_frames:
            return pose
        index = self.calibrated_frames.index(frame)
        return pose @ tilted(self.pitch_offsets[index], self.roll_offsets[index])

    def problem_for(self, frame: str) -> Problem | None:
        """Return a problem if there are offsets, but none for this optical frame."""
        if not self.calibrated_frames or frame in self.calibrated_frames:
            return None
        return Problem(
            f"the offsets are for {', '.join(self.calibrated_frames)}, and not for {frame}",
            "calibrate this camera too, with the same optical frame",
        )

    def check_lengths(self) -> None:
        """Raise InputError unless each calibrated frame has one pitch and one roll.

        This is no validator, since a node sets its parameters one by one.
        """
        frames = self.calibrated_frames
        if not len(frames) == len(set(frames)) == len(self.pitch_offsets) == len(self.roll_offsets):
            raise InputError(
                "give one of pitch_offsets and one of roll_offsets for each of calibrated_frames"
            )


class _Section(Record):
    ros__parameters: PoseOffsets


_File = RootModel[dict[str, _Section]]


def offsets_text(offsets: PoseOffsets) -> str:
    """Return a ROS parameter file with these offsets."""
    content = {NODE_PATTERN: {"ros__parameters": offsets.model_dump()}}
    return yaml.safe_dump(content, default_flow_style=None, sort_keys=False)


def read_offsets(path: Path) -> PoseOffsets:
    """Read a file as `offsets_text` writes it. Raises InputError for any other content."""
    file = YamlFile(path)
    if not (isinstance(file.content, dict) and list(file.content) == [NODE_PATTERN]):
        raise file.error((), f"expected only the section {NODE_PATTERN}, as `calibrate` writes it")
    try:
        offsets = _File.model_validate(file.content).root[NODE_PATTERN].ros__parameters
    except ValidationError as error:
        raise file.first_problem(error) from None
    offsets.check_lengths()
    return offsets
