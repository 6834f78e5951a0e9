"""Helpers that make calibrations and bags for imaginary cameras."""

import cv2
import numpy as np

from onboard_common.bags.writer import BagWriter, make_camera_info, make_image

START, PERIOD = 1_700_000_000 * 10**9, 10**8


def camera_info(baseline=0.0, size=(640, 480), focal=600.0, frame="camera", **fields):
    """Return an ideal CameraInfo, with any `fields` replaced."""
    info = make_camera_info(*size, focal, baseline, START, frame)
    for name, value in fields.items():
        setattr(info, name, np.array(value, float).ravel() if len(name) == 1 else value)
    return info


def unrectify(picture, info):
    """Return the raw picture that image_proc would rectify into this one."""
    grid = np.indices(picture.shape[:2], np.float32)[::-1].transpose(1, 2, 0)
    k, r, p = (each.reshape(3, -1) for each in (info.k, info.r, info.p))
    where = cv2.undistortPoints(grid.reshape(-1, 1, 2), k, info.d, R=r, P=p).reshape(grid.shape)
    return cv2.remap(picture, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def write_views(path, views, frames=2, skew=0, frame_id="camera"):
    """Write a bag. `views` maps each image topic to its picture and its CameraInfo or None."""
    with BagWriter(path) as bag:
        for time in range(START, START + frames * PERIOD, PERIOD):
            for index, (topic, (picture, info)) in enumerate(views.items()):
                bag.write(topic, make_image(picture, "bgr8", time + index * skew, frame_id), time)
                if info:
                    bag.write(f"{topic.rpartition('/')[0]}/camera_info", info, time + 1)
    return path
