"""Decode sensor_msgs' Image and CompressedImage, in the encodings that drivers publish.

We do not use cv_bridge, because its releases differ on row padding, YUYV and Bayer.
"""

import re
from typing import Any

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.errors import BadFrameError
from onboard_common.images.bit_depth import BitDepth
from onboard_common.images.frames import ENCODINGS, Frame, check_size, decode_compressed

_CV_TYPES = {"8U": "u1", "16U": "u2", "16S": "i2", "32S": "i4", "32F": "f4", "64F": "f8"}
# The encodings that store whole pixels one after another. Each maps to the encoding of the Frame
# that it becomes, and to the NumPy type of its values.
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
# The encodings with a plane of Y and a plane of U and V, with OpenCV's conversion if it has one.
_SEMI_PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21, "nv24": None}
KNOWN_ENCODINGS = (*_PACKED, *_SEMI_PLANAR)

# BT.601 with video range, as OpenCV reads the other YUV encodings; the last column is an offset.
_YUV_TO_BGR = np.array(
    [[1.164, 2.018, 0, -276.9], [1.164, -0.391, -0.813, 135.5], [1.164, 0, 1.596, -222.9]]
)


def decode_message(message: Any, encoding: str = "", depth: BitDepth | None = None) -> Frame:
    """Decode an Image or CompressedImage, from rclpy or from a bag.

    `encoding` overrides an Image's own, for drivers that mislabel theirs. Pass the same `depth` for
    all images of one camera. A message that cannot be decoded raises BadFrameError.
    """
    if hasattr(message, "format"):
        return _decode_compressed_message(message, depth)
    stated = encoding or message.encoding
    if stated not in _PACKED and stated not in _SEMI_PLANAR:
        raise BadFrameError(f"unknown encoding {stated!r}")
    check_size(message.width, message.height)
    if stated in _SEMI_PLANAR:
        return _decode_semi_planar(message, stated)
    return _decode_packed(message, stated, depth or BitDepth())


def _decode_packed(message: Any, encoding: str, depth: BitDepth) -> Frame:
    """View the message's buffer as pixels. An 8-bit image is not copied."""
    width, height = message.width, message.height
    name, kind = _PACKED[encoding]
    channels = ENCODINGS[name].channels
    dtype = np.dtype((">" if message.is_bigendian else "<") + kind)
    if channels == 2 and width % 2:
        raise BadFrameError(f"{encoding} needs an even width, not {width}")
    _check_buffer(message, message.step, height, width * channels * dtype.itemsize, encoding)
    strides = (message.step, channels * dtype.itemsize, dtype.itemsize)
    pixels: Array = np.ndarray((height, width, channels), dtype, message.data, 0, strides)
    if name in ("bgra8", "rgba8") and kind != "u1":  # a full alpha would spoil the bit depth
        name, pixels = name.replace("a", ""), pixels[..., :3]
    return Frame(depth.to_bytes(pixels), name)


def _check_buffer(message: Any, step: int, rows: int, row_bytes: int, encoding: str) -> None:
    """Raise BadFrameError unless the buffer holds `rows` rows that begin `step` bytes apart."""
    if step < row_bytes:
        raise BadFrameError(
            f"a step of {step} bytes is too short for {message.width} {encoding} pixels"
        )
    if len(message.data) < step * rows:
        raise BadFrameError(f"the buffer has {len(message.data)} of {step * rows} bytes")


def _decode_semi_planar(message: Any, encoding: str) -> Frame:
    """Convert a plane of Y, followed by a plane in which U and V alternate, to BGR."""
    width, height, conversion = message.width, message.height, _SEMI_PLANAR[encoding]
    is_subsampled = conversion is not None  # nv12 and nv21 have one U and V for 2x2 pixels
    if is_subsampled and (width % 2 or height % 2):
        raise BadFrameError(f"{encoding} needs an even size, not {width}x{height}")
    rows = 3 * height // 2 if is_subsampled else 3 * height  # of both planes together
    size = len(message.data)
    # Some drivers count U and V into `step`. Then the buffer's size gives the true row length.
    is_step_inflated = message.step * height == size or width * rows == size
    step = size // rows if is_step_inflated and size >= width * rows else message.step
    _check_buffer(message, step, rows, width, encoding)
    planes: Array = np.ndarray((rows, width), np.uint8, message.data, 0, (step, 1))
    if conversion is not None:
        return Frame(cv2.cvtColor(planes, conversion))
    chroma: Array = np.ndarray(
        (height, width, 2), np.uint8, message.data, step * height, (2 * step, 2, 1)
    )
    return Frame(cv2.transform(np.dstack([planes[:height], chroma]), _YUV_TO_BGR))


def _decode_compressed_message(message: Any, depth: BitDepth | None) -> Frame:
    """Decode a CompressedImage as image_transport would.

    Its format is like `rgb8; jpeg compressed bgr8`. That gives the camera's encoding, the codec,
    and optionally the encoding of the pixels that were compressed.
    """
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
    if has_codec and name.startswith("rgb"):  # the encoder mistook red for blue
        return Frame(frame.pixels, "rgb8")
    return frame
