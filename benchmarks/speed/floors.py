"""The least that any program must do with each input. Each floor runs as a process of its own."""

import sys
from contextlib import suppress
from pathlib import Path


def bag(path: str) -> None:
    from rosbags.highlevel import AnyReader

    with AnyReader([Path(path)]) as reader:
        for connection, _, data in reader.messages():
            reader.deserialize(data, connection.msgtype)


def video(path: str) -> None:
    import av

    with av.open(path) as container:
        container.streams.video[0].thread_count = 1
        for frame in container.decode(video=0):
            frame.to_ndarray(format="bgr24")


def folder(path: str) -> None:
    import cv2

    for picture in Path(path).rglob("*.jpg"):
        cv2.imread(str(picture))


def node(namespace: str, kind: str, *topics: str) -> None:
    """Subscribes to `topics`, and answers each `kind` of message on the last with its header."""
    import rclpy
    from onboard_vision.msg import DiverAction
    from sensor_msgs.msg import CompressedImage, Image, TimeReference

    from onboard_common.memory import reuse_freed_memory

    reuse_freed_memory()
    rclpy.init()
    bare = rclpy.create_node("bare", namespace=namespace)
    answers = bare.create_publisher(TimeReference, "floor", 100)
    for topic in topics[:-1]:
        bare.create_subscription(Image, topic, lambda _: None, 5)
    bare.create_subscription(
        {each.__name__: each for each in (DiverAction, CompressedImage, Image)}[kind],
        topics[-1],
        lambda message: answers.publish(TimeReference(header=message.header)),
        5,
    )
    with suppress(KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
        rclpy.spin(bare)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
