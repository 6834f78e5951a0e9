"""However a driver fills CameraInfo, we give the right direction or say why we cannot."""

import math

import cv2
import numpy as np
import pytest
from rigs import camera_info

from onboard_common.geometry.calibration import Calibrator, CameraHints, calibrate
from onboard_common.geometry.camera_topics import kind_of
from onboard_common.problems import Problem

SIZE, LENS = (640, 480), [-0.25, 0.08, 0, 0, 0]
GOOD, LARGE, SMALL = (
    camera_info(size=(w, w * 3 // 4), focal=w * 600 / 640) for w in (640, 1280, 320)
)
SVGA = camera_info(size=(800, 600), focal=750)


@pytest.mark.parametrize("kind", ["raw", "rectified", "auto"])
@pytest.mark.parametrize(
    "info",
    [
        GOOD,
        camera_info(p=np.zeros(12), r=np.zeros(9)),
        camera_info(k=np.zeros(9)),
        camera_info(k=np.eye(3)),
        camera_info(p=np.eye(3, 4)),
        camera_info(p=LARGE.p),
        camera_info(p=SVGA.p),
        camera_info(k=SMALL.k),
        camera_info(d=[], distortion_model=""),
        camera_info(d=[0] * 7, distortion_model="rational_polynomial"),
        camera_info(width=0, height=0),
        camera_info(size=(1280, 960), focal=1200, binning_x=2, binning_y=2),
    ],
)
def test_the_plausible_part_of_a_camera_info_is_used(info, kind):
    assert calibrate(info, SIZE, kind).bearing(20, 240) == pytest.approx(math.atan(0.5), abs=1e-3)


@pytest.mark.parametrize(
    ("info", "kind", "words"),
    [
        (LARGE, "raw", "is for 1280x960 pixels but the image has 640x480"),
        *((camera_info(k=e.k, p=e.p), "raw", "K for another size") for e in (LARGE, SMALL, SVGA)),
        (camera_info(k=LARGE.k, p=LARGE.p), "rectified", "P for another size"),
        (camera_info(p=LARGE.p, d=LENS), "rectified", "P for another size"),
        (camera_info(width=1280, height=960, binning_x=2, binning_y=2), "raw", "another size"),
        (camera_info(k=np.zeros(9), p=np.zeros(12)), "raw", "uncalibrated"),
        (camera_info(k=np.zeros(9), d=LENS), "raw", "uncalibrated"),
        (camera_info(p=np.eye(3, 4), d=LENS), "rectified", "not in pixels"),
        (camera_info(focal=3.6), "raw", "not in pixels"),
        (camera_info(focal=-600), "raw", "not in pixels"),
        (camera_info(focal=math.nan), "raw", "not finite"),
        (camera_info(d=[math.inf] * 5), "raw", "D that does not suit"),
        (camera_info(d=[0.1] * 5, distortion_model="equidistant"), "raw", "D that does not suit"),
        (camera_info(d=LENS, distortion_model="omni"), "raw", "unknown distortion model 'omni'"),
        (camera_info(d=[-40, 0, 0, 0, 0]), "raw", "folds the image"),
        (camera_info(r=np.ones(9)), "raw", "R that is not"),
    ],
)
def test_an_implausible_camera_info_is_refused_with_a_reason(info, kind, words):
    problem = calibrate(info, SIZE, kind)
    assert isinstance(problem, Problem)
    assert words in problem.cause


@pytest.mark.parametrize(
    ("model", "given", "lens"),
    [
        ("plumb_bob", LENS[:2], LENS),
        ("plumb_bob", [*LENS, 0], LENS),
        ("rational_polynomial", [*LENS, 0.02], [*LENS, 0.02, 0, 0]),
        ("equidistant", [0.05, 0.01, 0, 0, 0], [0.05, 0.01, 0, 0]),
        ("equidistant", [0] * 5, [0] * 4),
    ],
)
def test_a_point_has_one_direction_in_the_raw_and_the_rectified_image(model, given, lens):
    turn, point = np.array([0.01, -0.03, 0.02]), np.array([[[0.3, -0.2, 1.0]]])
    k = camera_info(focal=700).k.reshape(3, 3)
    info = camera_info(k=k, d=given, r=cv2.Rodrigues(turn)[0], distortion_model=model)
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    raw = project(point, -turn, np.zeros(3), k, np.array(lens, float))[0].ravel() + 0.5
    assert calibrate(info, SIZE, "raw").ray(*raw) == pytest.approx((0.3, -0.2), abs=1e-4)
    assert calibrate(info, SIZE, "rectified").ray(500, 120) == pytest.approx((0.3, -0.2))


@pytest.mark.parametrize(
    ("kind", "topics"),
    [
        (
            "raw",
            ["/a/image_raw", "/top/raw_image", "/left/image_color/compressed", "/direct/imageRaw"],
        ),
        ("rectified", ["/infra1/image_rect_raw", "/zed/left/rect/image", "/a/image_undistorted"]),
        ("auto", ["/left/image", "/directional/drawing"]),
    ],
)
def test_a_topics_name_says_its_kind(kind, topics):
    assert {kind_of(topic) for topic in topics} == {kind}


def test_two_cameras_on_one_topic_are_told_apart_and_a_field_of_view_is_only_a_fallback():
    calibrator = Calibrator(CameraHints(fov=90))
    assert calibrator.camera_for(SIZE).bearing(0, 240) == pytest.approx(math.pi / 4)
    for frame, focal in (("top", 500), ("bottom", 700)):
        calibrator.add(camera_info(focal=focal, frame=frame))
    assert [calibrator.camera_for(SIZE, each).focal for each in ("top", "bottom")] == [500, 700]
    assert calibrator.camera_for(SIZE, "top") is calibrator.camera_for(SIZE, "top")
