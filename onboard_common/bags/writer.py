"""Write bags without ROS, and create the camera messages to put in them."""

from functools import cached_property
from pathlib import Path
from typing import Any, Final

import numpy as np
from rosbags.interfaces import Connection
from rosbags.rosbag2 import StoragePlugin, Writer

from onboard_common.arrays import Array
from onboard_common.bags.own_messages import make_message, own_types
from onboard_common.outputs import Draft

# BT.601 with video range. The rows give Y, U and V from B, G and R.
_BGR_TO_YUV = np.array([[0.098, 0.504, 0.257], [0.439, -0.291, -0.148], [-0.071, -0.368, 0.439]])
_YUV_OFFSET = (16, 128, 128)
_ROSBAG2_VERSION: Final = 8


def bgr_to_yuyv(bgr: Array) -> Array:
    """Convert a BGR picture of even width to YUYV, shape (H, W, 2). OpenCV can only from 4.9."""
    yuv = bgr @ _BGR_TO_YUV.T + _YUV_OFFSET
    chroma = (yuv[:, ::2, 1:] + yuv[:, 1::2, 1:]) / 2
    pixels: Array = np.dstack([yuv[..., 0], chroma.reshape(bgr.shape[:2])])
    return np.asarray(pixels.round(), np.uint8)


def make_header(stamp: int, frame_id: str = "camera") -> Any:
    """Create a std_msgs/Header. `stamp` is in nanoseconds."""
    time = make_message("builtin_interfaces/msg/Time", sec=stamp // 10**9, nanosec=stamp % 10**9)
    return make_message("std_msgs/msg/Header", stamp=time, frame_id=frame_id)


def make_image(pixels: Array, encoding: str, stamp: int, frame_id: str = "camera") -> Any:
    """Create a sensor_msgs/Image from pixels that are already in `encoding`."""
    header = make_header(stamp, frame_id)
    height, width = pixels.shape[:2]
    data = np.ascontiguousarray(pixels).reshape(-1).view(np.uint8)
    layout = {"height": height, "width": width, "encoding": encoding, "step": len(data) // height}
    return make_message("sensor_msgs/msg/Image", header=header, data=data, **layout)


def make_camera_info(
    width: int, height: int, focal: float, baseline: float, stamp: int, frame_id: str = "camera"
) -> Any:
    """Create the CameraInfo of an ideal pinhole camera, with `focal` in pixels.

    `baseline` is how many metres it lies to the right of a stereo pair's left camera. It is 0 for
    the left camera itself, and for a single camera.
    """
    matrix = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
    return make_message(
        "sensor_msgs/msg/CameraInfo",
        header=make_header(stamp, frame_id),
        height=height,
        width=width,
        distortion_model="plumb_bob",
        d=np.zeros(5),
        k=matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([matrix, (-focal * baseline, 0, 0)]).ravel(),
    )


class BagWriter(Draft):
    """Writes a new bag: a single file if the path ends in .mcap, and otherwise a folder.

    The bag holds the message definitions, so that viewers need not have this package.
    """

    def __init__(self, output: Path, storage: StoragePlugin = StoragePlugin.MCAP) -> None:
        self._is_single_file = output.suffix.lower() == ".mcap"
        super().__init__(output, self._is_single_file)
        self._storage = StoragePlugin.MCAP if self._is_single_file else storage
        self._connections: dict[str, Connection] = {}

    @cached_property
    def _writer(self) -> Writer:
        folder = self.path.with_suffix("") if self._is_single_file else self.path
        if self._is_single_file:  # rosbags writes only folders, so take the file out at the end
            self.open_files.callback((folder / f"{folder.name}.mcap").rename, self.path)
        return self.open_files.enter_context(
            Writer(folder, version=_ROSBAG2_VERSION, storage_plugin=self._storage)
        )

    def write(self, topic: str, message: Any, time: int) -> None:
        """Add a message from `make_message`, as recorded at `time` nanoseconds."""
        store, kind = own_types(), message.__msgtype__
        with self.writing():
            if topic not in self._connections:
                self._connections[topic] = self._writer.add_connection(topic, kind, typestore=store)
            self._writer.write(self._connections[topic], time, store.serialize_cdr(message, kind))
