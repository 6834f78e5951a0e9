"""Measure how the NAO models treat robots whose feet are below the picture.

    python -m benchmarks.nao_near_robots DATA [DATA ...] [--model NAME ...]

DATA is a YOLO or COCO export, or a folder of one. Each upright robot of its validation split that
is wholly in view is cropped so that the picture's bottom edge cuts its legs. The same robot is
also cropped just below its feet, where a flag would be false.

A robot is "flagged" if the network says that its feet are cut off. "Published" counts the robots
whose message says so, which also takes the box's distance from the bottom edge into account.
"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from nao_detector_ros.detection.classes import ROBOT, UNKNOWN
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.field.feet import are_feet_cut_off
from nao_detector_ros.training.data.datasets import load_frames
from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou
from onboard_common.images.frames import Frame, read_image
from onboard_common.tables import markdown_table
from onboard_common.training.detection.labels import true_boxes

FRAME_SIZE = (640, 480)
MIN_ROBOT_HEIGHT = 80  # pixels; a smaller robot is only a blur when it is enlarged
MIN_TALLNESS = 1.3  # height over width of an upright robot's box
EDGE_CLEARANCE = 4  # pixels between the picture's edge and a robot that is wholly in view
FOUND_IOU = 0.5
# Where the crop's bottom edge lies, in robot heights above the soles. A NAO's knees are at 0.27.
SHINS_CUT = (0.2, 0.3)
HIPS_CUT = (0.45,)
FEET_IN_VIEW = (-0.05, -0.15)
# A near robot fills this share of the picture's height, as one does at about 0.6 m.
NEAR_SHARE = 0.75

Example = tuple[Array, Array]  # a BGR picture, and one robot's box (4,) in its pixels


@dataclass
class Tally:
    """Counts of robots. The last two count only robots that were found."""

    robots: int = 0
    found: int = 0
    flagged: int = 0
    published: int = 0


def robots_with_feet(folders: Iterable[Path]) -> list[Example]:
    """Return each labelled robot whose box ends above the picture's bottom edge."""
    examples = []
    for frame in (frame for folder in folders for frame in load_frames(folder, "val")):
        image = read_image(frame.path)
        boxes = true_boxes(frame.objects, ROBOT) * (image.size * 2)
        examples += [(image.bgr(), box) for box in boxes if box[3] <= image.height - EDGE_CLEARANCE]
    return examples


def _can_be_cropped(box: Array) -> bool:
    """Return whether a robot is upright, large enough, and shows its head."""
    width, height = box[2:] - box[:2]
    return bool(box[1] >= EDGE_CLEARANCE and height >= max(MIN_ROBOT_HEIGHT, MIN_TALLNESS * width))


def cropped(robots: list[Example], cuts: Iterable[float], zoom_in: bool) -> Iterator[Example]:
    """Crop each robot once for each of `cuts`, and scale the crop to a camera's frame.

    With `zoom_in` the robot fills NEAR_SHARE of the crop. Otherwise the crop is the largest that
    fits above the cut.
    """
    aspect = FRAME_SIZE[0] / FRAME_SIZE[1]
    for cut in cuts:
        for picture, box in robots:
            bottom = round(box[3] - cut * (box[3] - box[1]))
            if bottom > len(picture):
                continue
            wanted = (bottom - box[1]) / NEAR_SHARE if zoom_in else bottom
            height = int(min(wanted, bottom, picture.shape[1] / aspect))
            width, top = int(height * aspect), bottom - height
            left = int(np.clip((box[0] + box[2] - width) / 2, 0, picture.shape[1] - width))
            crop = cv2.resize(picture[top:bottom, left : left + width], FRAME_SIZE)
            visible = ((box - [left, top] * 2) / ([width, height] * 2)).clip(0, 1)
            yield crop, visible * (FRAME_SIZE * 2)


def count_outcomes(detector: Detector, examples: Iterable[Example]) -> Tally:
    """Run the detector at its own thresholds, and count what it says of each example's robot."""
    tally = Tally()
    for picture, box in examples:
        frame = Frame(picture)
        robots = detector.detect(frame).of_class(ROBOT)
        overlaps = box_iou(box[None], robots.xyxy)[0]
        tally.robots += 1
        if overlaps.max(initial=0) >= FOUND_IOU:
            best = overlaps.argmax()
            flag = robots.data["feet_cut_off"][best]
            says_cut = None if flag == UNKNOWN else bool(flag)
            found_box = tuple(robots.xyxy[best].tolist())
            tally.found += 1
            tally.flagged += says_cut is True
            tally.published += are_feet_cut_off(found_box, frame.size, says_cut)
    return tally


def measure(detector: Detector, robots: list[Example]) -> dict[str, Tally]:
    """Return the outcomes for each kind of crop, by its description."""
    standing = [(picture, box) for picture, box in robots if _can_be_cropped(box)]
    views = {
        "shins cut, near": cropped(standing, SHINS_CUT, zoom_in=True),
        "shins cut, widest crop": cropped(standing, SHINS_CUT, zoom_in=False),
        "hips cut, near": cropped(standing, HIPS_CUT, zoom_in=True),
        "feet just in view, near": cropped(standing, FEET_IN_VIEW, zoom_in=True),
        "feet in view, any robot, not cropped": iter(robots),
    }
    return {name: count_outcomes(detector, examples) for name, examples in views.items()}


def _share(count: int, total: int) -> str:
    return f"{count} ({count / max(total, 1):.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--model", action="append", help="repeatable; else default and fast")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    robots = robots_with_feet(options.data)
    rows = []
    for model in options.model or ("default", "fast"):
        for view, tally in measure(Detector(model), robots).items():
            shares = [_share(count, tally.found) for count in (tally.flagged, tally.published)]
            rows.append([model, view, tally.robots, _share(tally.found, tally.robots), *shares])
    columns = ["Model", "View", "Robots", "Found", "Flagged", "Published"]
    print(markdown_table(columns, rows))


if __name__ == "__main__":
    main()
