"""What the demo's scenes share: playing a bag, printing topics and recording a video."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sensor_msgs.msg import Image

from onboard_common.images.drawing import draw_text
from onboard_common.images.image_messages import decode_message
from onboard_common.images.recording import Recorder
from scripts.harness import QUEUE_DEPTH, Harness


@dataclass(frozen=True)
class DemoSettings:
    """How the demo's scenes are rendered and played."""

    output: Path
    """The folder that gets the videos."""
    rate: int = 10
    """Frames rendered for each second of a scene. More gives smoother videos, and takes longer."""
    speed: float = 1.0
    """The speed of playback, as a multiple of real time. More needs a faster machine."""
    queue_depth: int = 50
    """Frames that may wait in a node. More survives a longer stall, and takes more memory."""


@contextmanager
def print_topic(
    ros: Harness, kind: Any, topic: str, describe: Callable[[Any], str], qos: Any = QUEUE_DEPTH
) -> Iterator[None]:
    """Print `describe(message)` for a topic's messages, leaving out empty and repeated lines."""
    previous = ""

    def on_message(message: Any) -> None:
        nonlocal previous
        line = describe(message)
        if line and line != previous:
            print(f"  {topic:14} {line}", flush=True)
        previous = line

    subscription = ros.node.create_subscription(kind, topic, on_message, qos)
    yield
    ros.node.destroy_subscription(subscription)


@contextmanager
def record_debug_images(
    ros: Harness, settings: DemoSettings, name: str, caption: Callable[[], str]
) -> Iterator[None]:
    """Save the debug images of `dare_node` as the video `name`, each with the current caption."""
    video = settings.output / name
    with closing(Recorder(video, settings.rate)) as recorder:

        def on_image(image: Any) -> None:
            picture = decode_message(image).bgr().copy()
            draw_text(picture, f"rendered. {caption()}", 6, len(picture) - 10)
            recorder.add(picture, "")

        subscription = ros.node.create_subscription(
            Image, "diver/debug_image", on_image, settings.queue_depth
        )
        yield
        ros.node.destroy_subscription(subscription)
    print(f"  The annotated video is {video}")


def play_bag(
    ros: Harness, settings: DemoSettings, bag: Path, feed: str, outputs: Sequence[str]
) -> None:
    """Wait until every topic in `outputs` has a publisher, then play the bag to its end.

    `feed` is the parameter of `bag_player` that chooses the names of the topics.
    """
    ros.wait(lambda: all(ros.node.count_publishers(f"{ros.namespace}/{name}") for name in outputs))
    player = ros.start("bag_player", bag=bag, feed=feed, rate=settings.speed, wait=120)
    ros.wait(lambda: player.has_ended)
    ros.spin(1)  # for the last results to arrive


def describe_velocity(velocity: Any) -> str:
    """Return the forward speed and the turn rate of a Twist, in words."""
    # Adding zero turns -0.0 into 0.0.
    forward, turn = (round(value, 1) + 0.0 for value in (velocity.linear.x, velocity.angular.z))
    return f"{forward:.1f} m/s, turning {turn:.1f} rad/s"
