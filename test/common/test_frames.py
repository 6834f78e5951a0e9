import contextlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from cv_bridge import CvBridge
from hypothesis import given
from hypothesis import strategies as st
from support import encodings_of, png_claiming, ros_image

from nao_detector_ros.detection.sampling import OUTSIDE, Sampler
from onboard_common.errors import BadFrameError
from onboard_common.images.frames import KNOWN_ENCODINGS, Frame, decode_compressed, decode_message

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
    assert np.abs(Sampler(frame).whole(48, 32)[0] - halved).mean() < 2


@pytest.mark.parametrize("encoding", ["bgr8", "rgb8", "bgra8", "rgba8", "mono8"])
def test_decoding_equals_cv_bridge(encoding):
    image = ros_image(ENCODED.get(encoding, PICTURE[..., 0]), encoding)
    assert np.array_equal(decode_message(image).bgr(), CvBridge().imgmsg_to_cv2(image, "bgr8"))


def test_big_endian_and_an_overridden_encoding():
    image = ros_image((PICTURE.astype(np.uint16) << 8).astype(">u2"), "bgr16")
    image.is_bigendian = 1
    assert np.array_equal(decode_message(image).bgr(), PICTURE)
    mislabelled = ros_image(ENCODED["yuv422_yuy2"], "yuv422")
    assert np.abs(decode_message(mislabelled, "yuyv").bgr().astype(int) - PICTURE).mean() < 2


@given(
    st.sampled_from([*KNOWN_ENCODINGS, "32FC1", ""]),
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
        assert step * height <= length
        assert frame.bgr().shape == (height, width, 3)


@given(st.sampled_from([".jpg", ".png"]), st.floats(0, 0.9))
def test_a_cut_file_is_refused(suffix, share):
    whole = cv2.imencode(suffix, PICTURE)[1].tobytes()
    with pytest.raises(BadFrameError):
        decode_compressed(whole[: int(share * len(whole))])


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


def test_grey_is_known_in_any_encoding():
    grey = PICTURE[..., 0]
    assert decode_compressed(cv2.imencode(".jpg", grey)[1].tobytes()).encoding == "mono8"
    assert Frame(np.dstack([grey] * 3)).is_grey()
    assert not any(Frame(picture).is_grey() for picture in (PICTURE, np.zeros_like(PICTURE)))


def test_a_window_past_the_edge_is_grey_there():
    patch = Sampler(Frame(PICTURE)).cut(np.float32([[-16, 0, 16, 32]]), 32, 32)[0]
    assert (patch[:, :, :16] == OUTSIDE).all()
    assert np.array_equal(patch[:, :, 16:], PICTURE[:32, :16].transpose(2, 0, 1))
