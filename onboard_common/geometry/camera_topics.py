"""Interpret the name of an image topic, by the conventions of image_transport and image_proc."""

import re
from typing import Literal

# A raw image still has its lens's distortion, and a rectified one does not. `auto` means that
# nobody has said which it is.
ImageKind = Literal["auto", "raw", "rectified"]

# Regular expressions for what drivers call the NAO's two cameras.
TOP_CAMERA = "top|upper|front"
BOTTOM_CAMERA = "bottom|lower|(?<![a-z])bot(?![a-z])"

_RECTIFIED = re.compile(r"(?<![a-z])(rect(ified)?|undist[a-z]*)(?![a-z])")
_RAW = re.compile(r"(?<![a-z])(raw|unrect[a-z]*|distorted|image_color|image_mono)(?![a-z])")


def kind_of(topic: str, stated: ImageKind = "auto") -> ImageKind:
    """Return the kind that the user `stated`, or else the one that the topic's name suggests."""
    if stated != "auto":
        return stated
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", topic).lower()  # imageRect becomes image_rect
    if _RECTIFIED.search(words):  # tested first, because RealSense's image_rect_raw is rectified
        return "rectified"
    return "raw" if _RAW.search(words) else "auto"


def info_topic_beside(image_topic: str) -> str:
    """Return the CameraInfo topic for an image topic: `/a/camera_info` for `/a/image_raw`."""
    return re.sub(r"[^/]+(/compressed)?$", "camera_info", image_topic, count=1)
