"""Decide which of a bag's topics `bag_player` plays, and under which names.

A "feed" plays a bag's cameras on the topics that one of our nodes reads, whatever those cameras
were called when they were recorded.
"""

from pathlib import PurePosixPath
from typing import Literal

from pydantic import Field

from onboard_common.bags.reader import Bag
from onboard_common.bags.transforms import transform_topics
from onboard_common.geometry.camera_info import needs_rectifying
from onboard_common.geometry.camera_topics import BOTTOM_CAMERA, TOP_CAMERA, ImageKind, kind_of
from onboard_common.settings import Record

_LEFT_IMAGE = "left/image_rect_color"
_RIGHT_IMAGE = "right/image_rect_color"

# The last part of the topic on which each node expects each kind of image.
_DIVER_NAMES = {"rectified": "image_rect_color", "raw": "image_raw", "auto": "image"}
_NAO_NAMES = {"rectified": "image_rect", "raw": "image_raw", "auto": "image_raw"}


class RouteSettings(Record):
    """The parameters of `bag_player` that select and rename topics."""

    feed: Literal["all", "camera", "nao", "stereo"] = Field(
        "all",
        description="`all` plays every topic under its own name. `camera`, `nao` (both cameras) "
        "and `stereo` play the bag's images on the topics that our nodes read.",
    )
    topic: str = Field("", description="The image topic for `camera`, if the bag has several.")
    top_topic: str = Field("", description="The upper camera's image topic for `nao`.")
    bottom_topic: str = Field("", description="The lower camera's image topic for `nao`.")
    left_topic: str = Field("", description="The left image topic for `stereo`.")
    right_topic: str = Field("", description="The right image topic for `stereo`.")
    side_by_side: bool = Field(False, description="For `stereo`: each image holds both views.")
    mono: bool = Field(False, description="For `stereo`: play one camera, as the left one.")
    image_kind: ImageKind = Field(
        "auto", description="Whether the images are `raw` or `rectified`, if no topic's name says."
    )


def routes(bag: Bag, settings: RouteSettings) -> list[tuple[str, str]]:
    """Return each topic to play, with a name to play it under.

    A feed plays the images, their CameraInfo, the transforms and a NAO's odometry. A topic is
    listed twice if two cameras share it for their CameraInfo.
    """
    if settings.feed == "all":
        return [(topic, topic) for topic in bag.types]
    images = image_routes(bag, settings)
    found = [*images.items(), *_camera_info_routes(bag, settings, images)]
    for topic, is_static in transform_topics(bag, next(iter(images))).items():
        found.append((topic, "/tf_static" if is_static else "/tf"))
    odometry = bag.topics_of("nav_msgs/msg/Odometry")
    if len(odometry) == 1 and settings.feed != "stereo":
        found.append((odometry[0], "odom"))
    return found


def image_routes(bag: Bag, settings: RouteSettings) -> dict[str, str]:
    """Return the feed's image topics in the bag, each with the name to play it under."""
    return {
        topic: _name_with_kind(bag, topic, name, settings)
        for topic, name in _default_image_routes(bag, settings).items()
    }


def is_side_by_side(bag: Bag, settings: RouteSettings) -> bool:
    """Return whether each image holds both views. A stereo feed with one topic assumes so."""
    is_stereo = settings.feed == "stereo" and not settings.mono
    return is_stereo and (settings.side_by_side or len(bag.image_topics) == 1)


def _default_image_routes(bag: Bag, settings: RouteSettings) -> dict[str, str]:
    """Find the feed's image topics, and map them to the nodes' default input topics."""

    def find(parameter: str, pattern: str = "") -> str:
        return bag.image_topic(getattr(settings, parameter), parameter, pattern)

    if settings.feed == "camera":
        return {find("topic"): "image_raw"}
    if settings.feed == "nao":
        return {
            find("top_topic", TOP_CAMERA): "camera/top/image_raw",
            find("bottom_topic", BOTTOM_CAMERA): "camera/bottom/image_raw",
        }
    if is_side_by_side(bag, settings):
        return {find("left_topic"): _LEFT_IMAGE}
    if settings.mono:
        return {find("left_topic", "left" if len(bag.image_topics) > 1 else ""): _LEFT_IMAGE}
    return {find("left_topic", "left"): _LEFT_IMAGE, find("right_topic", "right"): _RIGHT_IMAGE}


def _name_with_kind(bag: Bag, topic: str, name: str, settings: RouteSettings) -> str:
    """Adjust `name` so that it still tells the node whether the images are raw or rectified.

    The name stays as it is if rectifying would not change the images.
    """
    if is_side_by_side(bag, settings):
        info_topic = bag.side_by_side_info_topics(topic)[0]
    else:
        info_topic = bag.camera_info_topic(topic)
    info = bag.first_message(info_topic) if info_topic else None
    if not (info and needs_rectifying(info)):
        return name
    names = _DIVER_NAMES if settings.feed == "stereo" else _NAO_NAMES
    return _sibling(name, names[kind_of(topic, settings.image_kind)])


def _camera_info_routes(
    bag: Bag, settings: RouteSettings, images: dict[str, str]
) -> list[tuple[str, str]]:
    if is_side_by_side(bag, settings):
        topics = bag.side_by_side_info_topics(next(iter(images)))
        names = ["left/camera_info", "right/camera_info"]
    else:
        topics = [bag.camera_info_topic(topic) for topic in images]
        names = [_sibling(name, "camera_info") for name in images.values()]
    return [(topic, name) for topic, name in zip(topics, names, strict=True) if topic]


def _sibling(topic: str, last_part: str) -> str:
    return str(PurePosixPath(topic).with_name(last_part))
