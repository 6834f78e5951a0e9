"""Which of a bag's topics `bag_player` plays, and under which names."""

from pathlib import PurePosixPath
from typing import Literal

from pydantic import Field

from onboard_common.bags.reader import Bag
from onboard_common.bags.transforms import transform_topics
from onboard_common.geometry.calibration import needs_rectifying
from onboard_common.geometry.camera_topics import ImageKind, kind_of
from onboard_common.settings import Record

_NAO_CAMERAS = {
    "top": "top|upper|front",
    "bottom": "bottom|lower|(?<![a-z])bot(?![a-z])",
}  # as drivers name them
# The name under which each node reads each kind of image.
_DIVER_NAMES = {"rectified": "image_rect_color", "raw": "image_raw", "auto": "image"}
_NAO_NAMES = {"rectified": "image_rect", "raw": "image_raw", "auto": "image_raw"}


class RouteSettings(Record):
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
    side_by_side: bool = Field(False, description="For `stereo`: one image holds both views.")
    mono: bool = Field(False, description="For `stereo`: play one camera, as the left one.")
    image_kind: ImageKind = Field("auto", description="raw or rectified, if no name says which.")


def is_side_by_side(bag: Bag, settings: RouteSettings) -> bool:
    """Unless it is said to be mono, a stereo camera's only image topic must hold both views."""
    is_stereo = settings.feed == "stereo" and not settings.mono
    return is_stereo and (settings.side_by_side or len(bag.image_topics) == 1)


def image_routes(bag: Bag, settings: RouteSettings) -> dict[str, str]:
    """The name under which each of the feed's image topics is played."""
    return {
        topic: _by_kind(bag, topic, name, settings)
        for topic, name in _usual_image_routes(bag, settings).items()
    }


def _by_kind(bag: Bag, topic: str, name: str, settings: RouteSettings) -> str:
    """Return a name that still tells the node whether the images are raw, where that matters."""
    is_split = is_side_by_side(bag, settings)
    info_topic = (
        bag.side_by_side_info_topics(topic)[0] if is_split else bag.camera_info_topic(topic)
    )
    if not (info_topic and (info := bag.first_message(info_topic)) and needs_rectifying(info)):
        return name
    names = _DIVER_NAMES if settings.feed == "stereo" else _NAO_NAMES
    return str(PurePosixPath(name).with_name(names[kind_of(topic, settings.image_kind)]))


def _usual_image_routes(bag: Bag, settings: RouteSettings) -> dict[str, str]:
    if settings.feed == "camera":
        return {bag.image_topic(settings.topic, "topic"): "image_raw"}
    if is_side_by_side(bag, settings):
        return {bag.image_topic(settings.left_topic, "left_topic"): "left/image_rect_color"}
    if settings.feed == "stereo" and settings.mono:
        words = "left" if len(bag.image_topics) > 1 else ""
        return {bag.image_topic(settings.left_topic, "left_topic", words): "left/image_rect_color"}
    is_nao = settings.feed == "nao"
    name = "camera/{}/image_raw" if is_nao else "{}/image_rect_color"
    return {
        bag.image_topic(getattr(settings, f"{side}_topic"), f"{side}_topic", words): name.format(
            side
        )
        for side, words in (_NAO_CAMERAS if is_nao else {"left": "left", "right": "right"}).items()
    }


def routes(bag: Bag, settings: RouteSettings) -> list[tuple[str, str]]:
    """Each topic to play, and a name to play it under. Two cameras may share a CameraInfo topic.

    Those are the images with their CameraInfo, the transforms and a NAO's odometry; or every topic.
    """
    if settings.feed == "all":
        return [(topic, topic) for topic in bag.types]
    images = image_routes(bag, settings)
    first = next(iter(images))
    if is_side_by_side(bag, settings):
        names = ("left/camera_info", "right/camera_info")
        others = [*zip(bag.side_by_side_info_topics(first), names, strict=True)]
    else:
        others = [
            (bag.camera_info_topic(topic), str(PurePosixPath(name).with_name("camera_info")))
            for topic, name in images.items()
        ]
    transforms = transform_topics(bag, first)
    others += [(topic, "/tf_static" if fixed else "/tf") for topic, fixed in transforms.items()]
    odometry = bag.topics_of("nav_msgs/msg/Odometry")
    if len(odometry) == 1 and settings.feed != "stereo":
        others.append((odometry[0], "odom"))
    return [*images.items(), *((topic, name) for topic, name in others if topic)]
