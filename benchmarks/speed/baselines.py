"""Programs that only read an input, which is the least that any node or command must do.

Each runs as a process of its own: `python -m benchmarks.speed.baselines KIND ARGUMENT...`. The
imports are inside the functions, so that a baseline pays only for the library that it uses.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def read_bag(path: str) -> None:
    """Deserialise every message of a bag."""
    from rosbags.highlevel import AnyReader

    with AnyReader([Path(path)]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)


def read_video(path: str) -> None:
    """Decode every frame of a video to BGR, on one thread."""
    import av

    with av.open(path) as container:
        container.streams.video[0].thread_count = 1
        for frame in container.decode(video=0):
            frame.to_ndarray(format="bgr24")


def read_folder(path: str) -> None:
    """Decode every JPEG file below a folder."""
    import cv2

    for picture in Path(path).rglob("*.jpg"):
        cv2.imread(str(picture))


def echo_headers(namespace: str, type_name: str, *topics: str) -> None:
    """Subscribe to `topics`, and publish the header of each message on the last of them.

    `type_name` is the type of the last topic. Any topic before it carries an Image.
    """
    import rclpy
    from onboard_vision.msg import DiverAction
    from sensor_msgs.msg import CompressedImage, Image, TimeReference

    from onboard_common.memory import reuse_freed_memory

    reuse_freed_memory()
    rclpy.init()
    node = rclpy.create_node("baseline", namespace=namespace)
    echoes = node.create_publisher(TimeReference, "echo", 100)
    for topic in topics[:-1]:
        node.create_subscription(Image, topic, lambda _: None, 5)
    types = {kind.__name__: kind for kind in (DiverAction, CompressedImage, Image)}
    node.create_subscription(
        types[type_name],
        topics[-1],
        lambda message: echoes.publish(TimeReference(header=message.header)),
        5,
    )
    with suppress(KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
        rclpy.spin(node)


BASELINES: dict[str, Callable[..., None]] = {
    "bag": read_bag,
    "video": read_video,
    "folder": read_folder,
    "node": echo_headers,
}

if __name__ == "__main__":
    BASELINES[sys.argv[1]](*sys.argv[2:])
