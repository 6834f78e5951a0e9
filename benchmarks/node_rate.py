"""Two detector nodes at 30 Hz, as on a NAO: frames answered, delay, CPU and memory."""

import argparse
import array
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from onboard_vision.msg import RobotBoxArray
from sensor_msgs.msg import Image

from onboard_common.bags.writer import bgr_to_yuyv
from onboard_common.images.frames import find_images, read_image
from onboard_common.messages import stamp_of
from onboard_common.tables import markdown_table
from scripts.harness import private_ros

RATE = 30
CAMERAS = ("top", "bottom")


def _as_message(path: Path) -> Any:
    pixels = bgr_to_yuyv(read_image(path).bgr())
    height, width, _ = pixels.shape
    data = array.array("B", pixels.tobytes())
    return Image(height=height, width=width, encoding="yuv422_yuy2", step=2 * width, data=data)


def _note_delay(delays: list[float], message: Any) -> None:
    delays.append((time.time_ns() - stamp_of(message)) / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path, help="a folder of camera frames")
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    images = [_as_message(path) for path in find_images(arguments.frames)[:200]]
    count = RATE * arguments.seconds
    delays: dict[str, list[float]] = {camera: [] for camera in CAMERAS}
    with private_ros() as ros:
        nodes = [
            ros.start("nao_detector_node", f"/{camera}", model=arguments.model, queue_depth=1)
            for camera in CAMERAS
        ]
        for camera in CAMERAS:
            ros.node.create_subscription(
                RobotBoxArray, f"{camera}/robot_boxes", partial(_note_delay, delays[camera]), 100
            )
        publishers = [ros.advertise(Image, f"{camera}/image_raw", 5) for camera in CAMERAS]
        spent, began = [node.cpu_seconds for node in nodes], time.monotonic()
        for index in range(count):
            for publisher in publishers:
                image = images[index % len(images)]
                image.header.stamp = ros.node.get_clock().now().to_msg()
                publisher.publish(image)
            ros.spin(began + (index + 1) / RATE - time.monotonic())
        elapsed = time.monotonic() - began
        ros.spin(0.5)
        rows = [
            [
                camera,
                f"{len(delays[camera])} of {count} in {elapsed:.1f} s",
                *(f"{ms:.1f}" for ms in np.percentile(delays[camera], (50, 99))),
                f"{100 * (node.cpu_seconds - before) / elapsed:.0f}",
                f"{node.megabytes(peak=True):.0f}",
            ]
            for camera, node, before in zip(CAMERAS, nodes, spent, strict=True)
        ]
    print(markdown_table(["Camera", "Answered", "Median ms", "p99 ms", "CPU %", "Peak MB"], rows))


if __name__ == "__main__":
    main()
