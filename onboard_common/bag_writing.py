"""Write camera bags without ROS."""

from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Connection
from rosbags.rosbag2 import StoragePlugin, Writer

from onboard_common.arrays import Array
from onboard_common.bags import standard_types


def bgr_to_yuyv(bgr: Array) -> Array:
    """BT.601 with video range. OpenCV has this conversion only from 4.9."""
    weights = np.array([[0.098, 0.504, 0.257], [0.439, -0.291, -0.148], [-0.071, -0.368, 0.439]])
    yuv = bgr @ weights.T + (16, 128, 128)
    chroma = (yuv[:, ::2, 1:] + yuv[:, 1::2, 1:]) / 2
    pixels: Array = np.dstack([yuv[..., 0], chroma.reshape(bgr.shape[:2])])
    return np.asarray(pixels.round(), np.uint8)


def make_header(stamp: int, frame_id: str = "camera") -> Any:
    types: dict[str, Any] = standard_types().types
    time = types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
    return types["std_msgs/msg/Header"](time, frame_id)


def make_image(pixels: Array, encoding: str, stamp: int) -> Any:
    types: dict[str, Any] = standard_types().types
    height, width = pixels.shape[:2]
    data = np.ascontiguousarray(pixels).reshape(-1).view(np.uint8)
    return types["sensor_msgs/msg/Image"](
        make_header(stamp), height, width, encoding, 0, len(data) // height, data
    )


class BagWriter:
    """A new bag folder of standard messages. Close it to finish the bag."""

    def __init__(self, path: Path, storage: StoragePlugin = StoragePlugin.MCAP) -> None:
        self._writer = Writer(path, version=8, storage_plugin=storage)
        self._writer.open()
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, message: Any, time: int) -> None:
        store, kind = standard_types(), message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, kind, typestore=store)
        self._writer.write(self._connections[topic], time, store.serialize_cdr(message, kind))

    def close(self) -> None:
        self._writer.close()
