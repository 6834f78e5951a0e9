"""Camera frames in the encodings that drivers publish."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from onboard_common.arrays import Array
from onboard_common.errors import BadFrameError

MAX_PIXELS = 4096 * 4096
MAX_SIDE = 8192
MAX_FILE_BYTES = 256 * 2**20
IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".ppm", ".tif", ".tiff", ".webp"})


class _Encoding(NamedTuple):
    channels: int
    to_bgr: int | None


# OpenCV names a Bayer pattern by its second row, ROS by its first.
_ENCODINGS = {
    "bgr8": _Encoding(3, None),
    "rgb8": _Encoding(3, cv2.COLOR_RGB2BGR),
    "bgra8": _Encoding(4, cv2.COLOR_BGRA2BGR),
    "rgba8": _Encoding(4, cv2.COLOR_RGBA2BGR),
    "mono8": _Encoding(1, cv2.COLOR_GRAY2BGR),
    "yuyv": _Encoding(2, cv2.COLOR_YUV2BGR_YUY2),
    "uyvy": _Encoding(2, cv2.COLOR_YUV2BGR_UYVY),
    "bayer_rggb8": _Encoding(1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": _Encoding(1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": _Encoding(1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": _Encoding(1, cv2.COLOR_BayerGB2BGR),
}
_ALIASES = {
    "yuv422_yuy2": "yuyv",
    "yuv422": "uyvy",
    "8UC1": "mono8",
    "8UC3": "bgr8",
    "8UC4": "bgra8",
}
_SIXTEEN_BIT = {name[:-1] + "16": name for name in _ENCODINGS if name.endswith("8")}
KNOWN_ENCODINGS = (*_ENCODINGS, *_ALIASES, *_SIXTEEN_BIT)


@dataclass(frozen=True)
class Frame:
    """8-bit pixels (rows, columns, channels), still in the camera's colour encoding."""

    pixels: Array
    encoding: str = "bgr8"

    @property
    def width(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def height(self) -> int:
        return int(self.pixels.shape[0])

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def is_grey(self) -> bool:
        """Also true of a grey picture in a colour encoding, unless it is blank."""
        if self.pixels.shape[2] < 3:
            return self.encoding == "mono8"
        sample = self.pixels[::8, ::8, :3]
        return bool((sample == sample[..., :1]).all() and sample.min() < sample.max())

    def halves(self) -> tuple["Frame", "Frame"]:
        """The left and right views of a side-by-side stereo image."""
        half, odd = divmod(self.width, 2)
        if odd or half < 2:
            raise BadFrameError(f"a width of {self.width} does not hold two views side by side")
        whole = Frame(self.bgr()) if half % 2 else self  # YUV and Bayer pixels come in twos
        return (
            Frame(whole.pixels[:, :half], whole.encoding),
            Frame(whole.pixels[:, half:], whole.encoding),
        )

    def bgr(self) -> Array:
        """The picture in BGR. It may share memory with the message: copy it before drawing."""
        code = _ENCODINGS[self.encoding].to_bgr
        return self.pixels if code is None else cv2.cvtColor(self.pixels, code)


def check_size(width: int, height: int) -> None:
    if min(width, height) < 2:
        raise BadFrameError(f"the image is empty ({width}x{height})")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise BadFrameError(
            f"{width}x{height} is past the limit of {MAX_PIXELS} pixels and {MAX_SIDE} a side",
            "too large",
        )


def decode_message(message: Any, encoding: str = "") -> Frame:
    """Decode an Image or CompressedImage, from rclpy or from a bag.

    `encoding` overrides an Image's own, for drivers that mislabel theirs.
    """
    if hasattr(message, "format"):
        frame = decode_compressed(bytes(message.data))
        # image_transport compresses a Bayer mosaic as if it were a grey picture.
        source = message.format.partition(";")[0]
        source = _SIXTEEN_BIT.get(source, source)
        is_mosaic = frame.encoding == "mono8" and source.startswith("bayer")
        return Frame(frame.pixels, source) if is_mosaic and source in _ENCODINGS else frame
    stated = encoding or message.encoding
    name = _SIXTEEN_BIT.get(stated) or _ALIASES.get(stated, stated)
    if name not in _ENCODINGS:
        raise BadFrameError(f"unknown encoding {stated!r}")
    width, height, step = message.width, message.height, message.step
    check_size(width, height)
    channels = _ENCODINGS[name].channels
    depth = 2 if stated in _SIXTEEN_BIT else 1
    if channels == 2 and width % 2:
        raise BadFrameError(f"{stated} needs an even width, not {width}")
    if step < width * channels * depth:
        raise BadFrameError(f"a step of {step} bytes is too short for {width} {stated} pixels")
    if len(message.data) < step * height:
        raise BadFrameError(f"the buffer has {len(message.data)} of {step * height} bytes")
    high_byte = int(depth == 2 and not message.is_bigendian)
    strides = (step, channels * depth, depth)
    return Frame(
        np.ndarray((height, width, channels), np.uint8, message.data, high_byte, strides), name
    )


def decode_compressed(data: bytes) -> Frame:
    # Pillow, because it gives the size before allocating and refuses a cut JPEG,
    # which OpenCV 4.6 pads with grey.
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = Image.open(
                io.BytesIO(data), formats=("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")
            )
            check_size(*image.size)
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, not scale it
                return Frame((np.asarray(image) >> 8).astype(np.uint8)[..., None], "mono8")
            if image.mode == "L":
                return Frame(np.asarray(image)[..., None], "mono8")
            return Frame(np.asarray(image.convert("RGB")), "rgb8")
    except UnidentifiedImageError:
        raise BadFrameError("not a readable image") from None
    except Image.DecompressionBombError:
        raise BadFrameError(
            f"the image is far past the limit of {MAX_PIXELS} pixels", "too large"
        ) from None
    except (OSError, SyntaxError, ValueError) as error:
        raise BadFrameError(f"damaged image: {error}") from None


def read_image(path: Path) -> Frame:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BadFrameError(f"larger than {MAX_FILE_BYTES >> 20} MB")
        return decode_compressed(path.read_bytes())
    except OSError as error:
        raise BadFrameError(f"{path}: {error.strerror}") from None
    except BadFrameError as error:
        raise BadFrameError(f"{path}: {error}") from None


def find_images(folder: Path) -> list[Path]:
    """Every picture below a folder, sorted, without the hidden files that systems leave."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    )
