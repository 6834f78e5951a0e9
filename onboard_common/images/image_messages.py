"""Frames from sensor_msgs' Image and CompressedImage, in the encodings that drivers publish."""

import re
from typing import Any

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.errors import BadFrameError
from onboard_common.images.bit_depth import BitDepth
from onboard_common.images.frames import ENCODINGS, Frame, check_size, decode_compressed

_CV_TYPES = {"8U": "u1", "16U": "u2", "16S": "i2", "32S": "i4", "32F": "f4", "64F": "f8"}
# Each name's encoding in a Frame, and the type of its values.
_PACKED = (
    {name: (name, "u1") for name in ENCODINGS}
    | {"yuv422_yuy2": ("yuyv", "u1"), "yuv422": ("uyvy", "u1")}
    | {name[:-1] + "16": (name, "u2") for name in ENCODINGS if name.endswith("8")}
    | {
        f"{prefix}C{channels}": (name, kind)
        for prefix, kind in _CV_TYPES.items()
        for channels, name in (("", "mono8"), (1, "mono8"), (3, "bgr8"), (4, "bgra8"))
    }
)
_SEMI_PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21, "nv24": None}
KNOWN_ENCODINGS = (*_PACKED, *_SEMI_PLANAR)

# BT.601 with video range, as OpenCV reads the other YUV encodings; the last column is an offset.
_YUV_TO_BGR = np.array(
    [[1.164, 2.018, 0, -276.9], [1.164, -0.391, -0.813, 135.5], [1.164, 0, 1.596, -222.9]]
)


def decode_message(message: Any, encoding: str = "", depth: BitDepth | None = None) -> Frame:
    """Decode an Image or CompressedImage, from rclpy or from a bag.

    `encoding` overrides an Image's own, for drivers that mislabel theirs. `depth` is the camera's.
    """
    if hasattr(message, "format"):
        return _decode_transported(message, depth)
    stated = encoding or message.encoding
    if stated not in _PACKED and stated not in _SEMI_PLANAR:
        raise BadFrameError(f"unknown encoding {stated!r}")
    width, height = message.width, message.height
    check_size(width, height)
    if stated in _SEMI_PLANAR:
        return _decode_semi_planar(message, stated)
    name, kind = _PACKED[stated]
    channels, value = ENCODINGS[name].channels, np.dtype("<>"[bool(message.is_bigendian)] + kind)
    if channels == 2 and width % 2:
        raise BadFrameError(f"{stated} needs an even width, not {width}")
    _check_buffer(message, message.step, height, width * channels * value.itemsize, stated)
    strides = (message.step, channels * value.itemsize, value.itemsize)
    pixels: Array = np.ndarray((height, width, channels), value, message.data, 0, strides)
    if name in ("bgra8", "rgba8") and kind != "u1":  # alpha would be taken for the brightest value
        name, pixels = name.replace("a", ""), pixels[..., :3]
    return Frame((depth or BitDepth()).to_bytes(pixels), name)


def _check_buffer(message: Any, step: int, rows: int, row_bytes: int, encoding: str) -> None:
    if step < row_bytes:
        raise BadFrameError(
            f"a step of {step} bytes is too short for {message.width} {encoding} pixels"
        )
    if len(message.data) < step * rows:
        raise BadFrameError(f"the buffer has {len(message.data)} of {step * rows} bytes")


def _decode_semi_planar(message: Any, encoding: str) -> Frame:
    """A plane of Y, then one of U and V in turns."""
    width, height, code = message.width, message.height, _SEMI_PLANAR[encoding]
    if code is not None and (width % 2 or height % 2):
        raise BadFrameError(f"{encoding} needs an even size, not {width}x{height}")
    rows, size = 3 * height // (1 if code is None else 2), len(message.data)
    # Some drivers count the chroma into `step`; then the buffer's size gives the rows' length.
    is_counted = message.step * height == size or width * rows == size
    step = size // rows if is_counted and size >= width * rows else message.step
    _check_buffer(message, step, rows, width, encoding)
    planes: Array = np.ndarray((rows, width), np.uint8, message.data, 0, (step, 1))
    if code is not None:
        return Frame(cv2.cvtColor(planes, code))
    chroma: Array = np.ndarray(
        (height, width, 2), np.uint8, message.data, step * height, (2 * step, 2, 1)
    )
    return Frame(cv2.transform(np.dstack([planes[:height], chroma]), _YUV_TO_BGR))


def _decode_transported(message: Any, depth: BitDepth | None) -> Frame:
    """image_transport's format is `SOURCE; CODEC compressed [WHAT THE ENCODER WAS GIVEN]`."""
    source, has_codec, codec = message.format.lower().partition(";")
    try:
        if "compresseddepth" in codec:
            raise BadFrameError("it holds depths, not a picture")
        frame = decode_compressed(bytes(message.data), depth)
    except BadFrameError as error:
        hint = "" if re.search("jpe?g|png|tif", source + codec) else "; we read JPEG, PNG and TIFF"
        raise BadFrameError(f"format {message.format!r}: {error}{hint}", error.cause) from None
    given = codec.partition("compressed")[2].strip() or source.strip()
    name = _PACKED.get(given, ("",))[0]
    if frame.encoding == "mono8":
        return Frame(frame.pixels, name) if name.startswith("bayer") else frame
    if has_codec and name.startswith("rgb"):  # the encoder took red for blue
        return Frame(frame.pixels, "rgb8")
    return frame
