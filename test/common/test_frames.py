"""Decoding image messages and picture files, in every encoding and bit depth."""

import contextlib
import io
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from cv_bridge import CvBridge
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image
from support import encodings_of, png_claiming, ros_image

from nao_detector_ros.detection.detector import sampler_class
from nao_detector_ros.detection.sampling import OUTSIDE
from onboard_common.errors import BadFrameError
from onboard_common.images.bit_depth import BitDepth
from onboard_common.images.frames import Frame, decode_compressed
from onboard_common.images.image_messages import KNOWN_ENCODINGS, decode_message

PICTURE = cv2.resize(np.random.default_rng(0).integers(30, 220, (3, 4, 3), np.uint8), (96, 64))
ENCODED = encodings_of(PICTURE)


@pytest.mark.parametrize("encoding", ENCODED)
@pytest.mark.parametrize("padding", [0, 6])
def test_each_encoding_gives_the_same_picture(encoding, padding):
    rows = np.ascontiguousarray(ENCODED[encoding]).view(np.uint8).reshape(64, -1)
    image = ros_image(np.pad(rows, ((0, 0), (0, padding))), encoding)
    image.width = 96
    frame = decode_message(image)
    assert np.abs(frame.bgr().astype(int) - PICTURE).mean() < 2
    halved = cv2.resize(PICTURE, (48, 32), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
    for sampling in ("bilinear", "four_taps"):
        sampler = sampler_class(sampling)(frame)
        assert np.abs(sampler.whole(48, 32)[0] - halved).mean() < 2
        patch = sampler.cut(np.float32([[22, 10, 62, 50]]), 20, 20)[0]
        assert np.abs(patch - halved[:, 5:25, 11:31]).mean() < 2


@pytest.mark.parametrize("encoding", ["bgr8", "rgb8", "bgra8", "rgba8", "mono8"])
def test_decoding_equals_cv_bridge(encoding):
    image = ros_image(ENCODED.get(encoding, PICTURE[..., 0]), encoding)
    assert np.array_equal(decode_message(image).bgr(), CvBridge().imgmsg_to_cv2(image, "bgr8"))


def test_big_endian_pixels_and_an_overridden_encoding_are_decoded():
    image = ros_image((PICTURE.astype(np.uint16) << 8).astype(">u2"), "bgr16")
    image.is_bigendian = 1
    assert np.array_equal(decode_message(image).bgr(), PICTURE)
    mislabelled = ros_image(ENCODED["yuv422_yuy2"], "yuv422")
    assert np.abs(decode_message(mislabelled, "yuyv").bgr().astype(int) - PICTURE).mean() < 2


@given(
    st.sampled_from([*KNOWN_ENCODINGS, "8UC2", ""]),
    *[st.integers(0, 9)] * 2,
    st.integers(0, 80),
    st.integers(0, 700),
)
def test_any_header_decodes_whole_or_is_refused(encoding, width, height, step, length):
    message = SimpleNamespace(
        encoding=encoding, width=width, height=height, step=step, is_bigendian=0, data=bytes(length)
    )
    with contextlib.suppress(BadFrameError):
        frame = decode_message(message)
        assert width * height <= length
        assert frame.bgr().shape == (height, width, 3)


@given(st.sampled_from([".jpg", ".png", ".tif", ".ppm"]), st.floats(0, 0.9))
def test_a_cut_file_is_refused(suffix, share):
    whole = cv2.imencode(suffix, PICTURE)[1].tobytes()
    with pytest.raises(BadFrameError):
        decode_compressed(whole[: int(share * len(whole))])


@pytest.mark.parametrize("kind", ["TIFF", "JPEG"])
def test_a_damaged_tag_costs_at_most_its_frame(kind):
    exif, file, random = Image.Exif(), io.BytesIO(), np.random.default_rng(0)
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.XResolution: 72.0})
    Image.fromarray(PICTURE[:8, :12]).save(file, kind, exif=exif)
    assert decode_compressed(file.getvalue()).size == (8, 12) or kind == "TIFF"
    refused = 0
    for _ in range(300):
        data = np.frombuffer(file.getvalue(), np.uint8).copy()
        data[random.integers(4, 80, 2)] = random.choice([0, 1, 2, 5, 11, 255], 2)
        try:
            decode_compressed(data.tobytes())
        except BadFrameError:
            refused += 1
    assert 0 < refused < 300


@pytest.mark.parametrize("size", [(4097, 4096), (8193, 2), (9000, 9000), (60_000, 60_000)])
def test_a_small_file_that_claims_a_huge_size_is_refused(size):
    with pytest.raises(BadFrameError, match="past the limit"):
        decode_compressed(png_claiming(*size))


@pytest.mark.parametrize("encoding", ["bgr8", "yuyv", "bayer_grbg8"])
@pytest.mark.parametrize("width", [96, 94])
def test_a_side_by_side_image_is_halved(encoding, width):
    halves = decode_message(ros_image(ENCODED[encoding][:, :width], encoding)).halves()
    assert halves[0].size == halves[1].size
    joined = np.hstack([half.bgr() for half in halves])
    assert np.abs(joined.astype(int) - PICTURE[:, :width]).mean() < 2


def test_a_grey_picture_is_recognised_in_any_encoding():
    grey = PICTURE[..., 0]
    assert decode_compressed(cv2.imencode(".jpg", grey)[1].tobytes()).encoding == "mono8"
    assert Frame(np.dstack([grey] * 3)).is_grey()
    assert not any(Frame(picture).is_grey() for picture in (PICTURE, np.zeros_like(PICTURE)))


@pytest.mark.parametrize("sampling", ["bilinear", "four_taps"])
def test_a_window_past_the_edge_is_grey_there(sampling):
    patch = sampler_class(sampling)(Frame(PICTURE)).cut(np.float32([[-16, 0, 16, 32]]), 32, 32)[0]
    assert (patch[:, :, :16] == OUTSIDE).all()
    assert np.array_equal(patch[:, :, 16:], PICTURE[:32, :16].transpose(2, 0, 1))


def with_bit_depth(picture, bits):
    """Return an 8-bit picture as a sensor with this many bits would give it."""
    return np.round(picture * ((2**bits - 1) / 255)).astype(np.uint16)


DEEP = {f"{bits} bits": with_bit_depth(PICTURE, bits) for bits in (8, 10, 12, 14, 16)} | {
    "shifted": PICTURE.astype(np.uint16) << 4,
    "floats to 1": PICTURE.astype(np.float32) / 255,
    "floats to 255": PICTURE.astype(np.float32),
}


@pytest.mark.parametrize("kind", DEEP)
def test_any_depth_gives_the_same_picture_in_messages_and_files(kind):
    deep = DEEP[kind]
    is_float = deep.dtype.kind == "f"
    alpha = np.dstack([deep, np.full(deep.shape[:2], 65535, deep.dtype)])
    for pixels, names in (
        (deep, ("bgr16", "32FC3")),
        (alpha, ("bgra16", "32FC4")),
        (deep[..., :1], ("mono16", "32FC1")),
        (deep[..., :1], ("16UC1", "32FC")),
    ):
        expected = PICTURE[..., : pixels.shape[2]]
        frames = [decode_message(ros_image(pixels, names[is_float]))]
        for suffix in [".tif"] + [".png"] * (not is_float):
            plain = (cv2.IMWRITE_TIFF_COMPRESSION, 1) * (suffix == ".tif")
            frames.append(decode_compressed(cv2.imencode(suffix, pixels, plain)[1].tobytes()))
        assert all(np.array_equal(frame.pixels, expected) for frame in frames)


def test_a_dark_frame_stays_dark_but_a_folder_may_mix_depths():
    camera, folder = BitDepth(), BitDepth(one_camera=False)
    for picture in (PICTURE, PICTURE // 5, PICTURE // 40):
        assert np.array_equal(camera.to_bytes(with_bit_depth(picture, 12)), picture)
    for bits in (14, 10, 12):
        assert np.array_equal(folder.to_bytes(with_bit_depth(PICTURE, bits)), PICTURE)
    assert np.array_equal(BitDepth().to_bytes(with_bit_depth(PICTURE // 8, 16)), PICTURE // 8)


@pytest.mark.parametrize("encoding", ["nv12", "nv21", "nv24"])
@pytest.mark.parametrize(("padding", "step_counts_chroma"), [(0, 0), (0, 1), (32, 0), (32, 1)])
def test_semi_planar_yuv_gives_the_same_picture(encoding, padding, step_counts_chroma):
    luma, chroma = np.moveaxis(ENCODED["yuyv"], 2, 0)
    if encoding == "nv24":
        chroma = chroma.reshape(64, 48, 2).repeat(2, 1).reshape(64, -1)
    else:
        chroma = chroma.reshape(64, 48, 2)[::2, :, :: 1 if encoding == "nv12" else -1]
    chroma = chroma.reshape(len(chroma), -1)
    planes = (np.pad(each, ((0, 0), (0, padding * each.shape[1] // 96))) for each in (luma, chroma))
    data = b"".join(plane.tobytes() for plane in planes)
    step = len(data) // 64 if step_counts_chroma else 96 + padding
    image = SimpleNamespace(encoding=encoding, width=96, height=64, step=step, data=data)
    assert np.abs(decode_message(image).bgr().astype(int) - PICTURE).mean() < 3
    image.data = data[:-1]
    with pytest.raises(BadFrameError, match="the buffer has"):
        decode_message(image)


@pytest.mark.parametrize(
    ("form", "given", "expected"),
    [
        ("png", "bgr8", "bgr8"),
        ("rgb8; png compressed bgr8", "bgr8", "bgr8"),
        ("rgb8; png compressed rgb8", "rgb8", "bgr8"),
        ("bgr8; png compressed rgb8", "rgb8", "bgr8"),
        ("rgb16; png compressed rgb16", "rgb16", "bgr8"),
        ("rgba8; png compressed ", "rgba8", "bgr8"),
        ("bayer_grbg8; png compressed ", "bayer_grbg8", "bgr8"),
        ("bayer_rggb16; png compressed bayer_rggb16", "bayer_rggb16", "bgr8"),
        ("bayer_grbg8; png compressed mono8", "mono8", "mono8"),
    ],
)
def test_the_format_says_what_the_encoder_was_given(form, given, expected):
    pictures = ENCODED | {"mono8": PICTURE[..., :1]}
    data = cv2.imencode(".png", np.ascontiguousarray(pictures[given]))[1]
    frame = decode_message(SimpleNamespace(format=form, data=data))
    assert np.abs(frame.bgr().astype(int) - pictures[expected]).mean() < 2


@pytest.mark.parametrize(
    ("form", "data"),
    [("h264", b"\0\0\0\1" * 9), ("16UC1; compressedDepth png", cv2.imencode(".png", PICTURE)[1])],
    ids=["video", "depths"],
)
def test_a_format_that_holds_no_picture_is_named(form, data):
    with pytest.raises(BadFrameError, match=form):
        decode_message(SimpleNamespace(format=form, data=data))
