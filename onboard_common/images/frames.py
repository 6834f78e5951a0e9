"""The Frame type, and reading frames from picture files."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple

import cv2
import numpy as np

from onboard_common.arrays import Array
from onboard_common.errors import BadFrameError
from onboard_common.images.bit_depth import BitDepth
from onboard_common.images.file_tree import FileTree, read_file

MAX_PIXELS = 4096 * 4096
MAX_SIDE = 8192  # pixels
IMAGE_SUFFIXES = frozenset(
    {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
_PNG_BIT_DEPTH_AT = 24  # the byte of a PNG file that gives its bits per channel
_EXIF_QUARTER_TURNS = (5, 6, 7, 8)  # the orientations that swap width and height


class _Encoding(NamedTuple):
    channels: int
    to_bgr: int | None  # OpenCV's conversion code


# The encodings that a Frame can have. The Bayer names seem to disagree because OpenCV names a
# pattern by its second row, and ROS by its first.
ENCODINGS = {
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


@dataclass(frozen=True)
class Frame:
    """An image of uint8, shape (height, width, channels), in one of ENCODINGS.

    It stays in the camera's own encoding, so that a caller can convert only the part that it needs.
    """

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
        """Return whether the image has no colour, even if its encoding could hold some.

        A blank image in a colour encoding does not count, as it says nothing about the camera.
        """
        if self.pixels.shape[2] < 3:
            return self.encoding == "mono8"
        sample = self.pixels[::8, ::8, :3]
        return bool((sample == sample[..., :1]).all() and sample.min() < sample.max())

    def halves(self) -> tuple["Frame", "Frame"]:
        """Split a side-by-side stereo image into its left and right view."""
        half, odd = divmod(self.width, 2)
        if odd or half < 2:
            raise BadFrameError(f"a width of {self.width} does not hold two views side by side")
        # YUV and Bayer pixels come in pairs, which a cut at an odd column would break.
        whole = Frame(self.bgr()) if half % 2 else self
        return (
            Frame(whole.pixels[:, :half], whole.encoding),
            Frame(whole.pixels[:, half:], whole.encoding),
        )

    def bgr(self) -> Array:
        """Return the image in BGR. It may share its memory, so copy it before drawing on it."""
        code = ENCODINGS[self.encoding].to_bgr
        return self.pixels if code is None else cv2.cvtColor(self.pixels, code)


def check_size(width: int, height: int) -> None:
    """Raise BadFrameError if an image of this size is empty or too large to process."""
    if min(width, height) < 2:
        raise BadFrameError(f"the image is empty ({width}x{height})")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise BadFrameError(
            f"{width}x{height} is past the limit of {MAX_PIXELS} pixels and {MAX_SIDE} a side",
            "too large",
        )


def decode_compressed(data: bytes, depth: BitDepth | None = None) -> Frame:
    """Decode the bytes of a picture file as mono8 or bgr8, turned upright, or raise BadFrameError.

    Pass the same `depth` for all pictures of one camera, so that deep ones are scaled alike.
    """
    # Pillow is imported late, which saves its memory in a node whose camera sends raw images.
    from PIL import Image, TiffImagePlugin, UnidentifiedImageError

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if data.startswith(tuple(TiffImagePlugin.PREFIXES)):
                check_size(*_tiff_size(data))
                return _decode_deep(data, depth)
            return _decode_with_pillow(data, depth)
    except UnidentifiedImageError:
        raise BadFrameError("not a readable image") from None
    except Image.DecompressionBombError:
        raise BadFrameError(
            f"the image is far past the limit of {MAX_PIXELS} pixels", "too large"
        ) from None
    except BadFrameError:
        raise
    except Exception as error:  # Pillow raises almost anything over a damaged tag
        raise BadFrameError(f"damaged image: {error}") from None


def _tiff_size(data: bytes) -> tuple[int, int]:
    """Read a TIFF's (width, height) from its tags. Pillow cannot open one of colour floats."""
    from PIL import TiffImagePlugin

    is_big_tiff = b"+" in data[2:4]
    tags = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if is_big_tiff else 8])
    file = io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    return tags[TiffImagePlugin.IMAGEWIDTH], tags[TiffImagePlugin.IMAGELENGTH]


def _decode_with_pillow(data: bytes, depth: BitDepth | None) -> Frame:
    """Decode any format but TIFF.

    Unlike OpenCV, Pillow gives the size before it allocates the pixels. It also refuses a JPEG that
    is cut short, which OpenCV 4.6 pads with grey.
    """
    from PIL import Image, ImageOps

    image = Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "BMP", "PPM", "WEBP"))
    check_size(*image.size)
    if image.format == "PPM" or (image.format == "PNG" and data[_PNG_BIT_DEPTH_AT] == 16):
        return _decode_deep(data, depth)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "L":
        return Frame(np.asarray(image)[..., None], "mono8")
    # Ask for BGR directly, since each further copy of a large picture costs milliseconds.
    packed = (image if image.mode == "RGB" else image.convert("RGB")).tobytes("raw", "BGR")
    return Frame(np.frombuffer(packed, np.uint8).reshape(image.height, image.width, 3))


def _decode_deep(data: bytes, depth: BitDepth | None) -> Frame:
    """Decode a picture that may have more than 8 bits. Pillow would keep only the high byte."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise BadFrameError("damaged image")
    pixels = np.atleast_3d(pixels)
    colours = pixels[..., : 3 if pixels.shape[2] > 2 else 1]
    return Frame(
        (depth or BitDepth()).to_bytes(colours), "bgr8" if pixels.shape[2] > 2 else "mono8"
    )


def read_image(path: Path, depth: BitDepth | None = None) -> Frame:
    """Read a picture file, or raise a BadFrameError that names it."""
    try:
        return decode_compressed(read_file(path), depth)
    except BadFrameError as error:
        raise BadFrameError(f"{path}: {error}") from None


def upright_size(path: Path) -> tuple[int, int] | None:
    """Return the (width, height) that `read_image` would give, or None. Only the header is read."""
    from PIL import ExifTags, Image

    try:
        with warnings.catch_warnings(), Image.open(path) as image:
            warnings.simplefilter("ignore")
            is_on_its_side = image.getexif().get(ExifTags.Base.Orientation) in _EXIF_QUARTER_TURNS
            return (image.height, image.width) if is_on_its_side else image.size
    except Exception:  # Pillow raises almost anything over a damaged tag
        return None


@dataclass(frozen=True)
class Picture:
    """A picture in a folder or a zip file, which has not been read yet."""

    tree: FileTree
    name: str

    def __str__(self) -> str:
        return str(self.tree.root / self.name)

    def read(self, depth: BitDepth | None = None) -> Frame:
        try:
            return decode_compressed(self.tree.read(self.name), depth)
        except BadFrameError as error:
            raise BadFrameError(f"{self}: {error}") from None


def pictures_in(tree: FileTree) -> list[Picture]:
    """Return the tree's pictures, in natural order."""
    names = (name for name in tree.names if PurePath(name).suffix.lower() in IMAGE_SUFFIXES)
    return [Picture(tree, name) for name in names]


def find_images(folder: Path) -> list[Path]:
    """Return every picture below a folder in natural order, or nothing if it is no folder."""
    return [folder / each.name for each in pictures_in(FileTree(folder))] if folder.is_dir() else []
