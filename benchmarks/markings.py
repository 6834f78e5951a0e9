"""Score the field's lines, boundary, crossings and penalty marks on real frames that did not train.

    python -m benchmarks.markings DATA [--boundary NET.onnx]

DATA holds `field_masks`, `poses.jsonl` and the split `val`. NET.onnx is B-Human's boundary network
for the upper camera, which is not in this repository.
"""

import argparse
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.nao_peers import PeerNetwork
from benchmarks.real_poses import PosedFrame, read_posed_frames
from benchmarks.tables import print_table
from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.markings.found import Markings
from nao_detector_ros.markings.grid import HEIGHT, WIDTH
from nao_detector_ros.training.data import datasets
from nao_detector_ros.training.markings.pictures import (
    FIELD,
    PAINT,
    MarkedPicture,
    read_masked_pictures,
)
from onboard_common.arrays import Array
from onboard_common.images.frames import Frame, read_image
from onboard_common.training.detection.labels import true_boxes

HELD_OUT_MASKS = "nimbro_2019-06-24-*"
# How far from the truth each kind of result may be, in pixels of a 640x480 frame.
POINT_TOLERANCE = 5
CENTRE_TOLERANCE = 10
BOUNDARY_TOLERANCE = 15
MARK_TOLERANCE = 15

Row = tuple[str, int, str]  # what is counted, how many there are, and the share that is right


class BHumanBoundary(PeerNetwork):
    """B-Human's boundary network, which they use without fitting a curve to its points."""

    INPUT_SIZE = (40, 30)

    def rows(self, frame: Frame) -> Array:
        """Return the boundary's row (WIDTH,) in each column."""
        small = cv2.resize(frame.bgr(), self.INPUT_SIZE, interpolation=cv2.INTER_AREA)
        yuv = cv2.cvtColor(small, cv2.COLOR_BGR2YCrCb)[..., [0, 2, 1]]
        shares = self.run(yuv[None].astype(np.float32)).ravel().clip(0, 1)
        columns = (np.arange(len(shares)) + 0.5) * WIDTH / len(shares)
        return np.interp(np.arange(WIDTH), columns, shares * (HEIGHT - 1))


def markings_of(detector: Detector, frame: Frame) -> Markings:
    markings = detector.find(frame).markings
    assert markings, "the model has no markings"
    return markings


def boundary_rows(markings: Markings) -> Array:
    """Return the boundary's row (WIDTH,) in each column, which is the bottom without a field."""
    if markings.boundary is None:
        return np.full(WIDTH, HEIGHT)
    return np.interp(np.arange(WIDTH), *markings.boundary.points.T)


def distances_to_lines(markings: Markings) -> Array:
    """Return each pixel's distance (HEIGHT, WIDTH) from the nearest line that was found."""
    canvas = np.ones((HEIGHT, WIDTH), np.uint8)
    cv2.polylines(canvas, [each.points.astype(np.int32) for each in markings.lines], False, (0,))
    return cv2.distanceTransform(canvas, cv2.DIST_L2, 5)


def _at(picture: Array, points: Array) -> Array:
    columns, rows = points.astype(int).clip(0, (WIDTH - 1, HEIGHT - 1)).T
    return np.asarray(picture[rows, columns])


def _row(title: str, hits: Sequence[bool]) -> Row:
    return title, len(hits), f"{np.mean(hits):.1%}"


def line_hits(markings: Markings, picture: MarkedPicture) -> tuple[list[bool], list[bool]]:
    """Return whether each found point is near paint, and each centre of paint near a found line."""
    is_paint = (picture.mask[..., PAINT] >= 128).astype(np.uint8)
    points = np.concatenate([np.zeros((0, 2)), *(each.points for each in markings.lines)])
    to_paint = _at(cv2.distanceTransform(1 - is_paint, cv2.DIST_L2, 5), points)
    depths = cv2.distanceTransform(is_paint, cv2.DIST_L2, 5)
    is_centre = (depths > 0) & (depths >= cv2.dilate(depths, np.ones((3, 3))) - 0.5)
    to_found = distances_to_lines(markings)[is_centre]
    return (to_paint <= POINT_TOLERANCE).tolist(), (to_found <= CENTRE_TOLERANCE).tolist()


def boundary_error(rows: Array, picture: MarkedPicture) -> float:
    """Return the mean distance in pixels from a boundary's `rows` to the top of the true field."""
    is_field = np.vstack([picture.mask[..., FIELD] >= 128, np.ones(WIDTH, bool)])
    return float(np.abs(rows - is_field.argmax(0)).mean())


def mask_rows(
    detector: Detector, pictures: list[MarkedPicture], peer: BHumanBoundary | None
) -> Iterator[Row]:
    """Score the lines and the boundary against masks."""
    hits = [line_hits(markings_of(detector, Frame(each.pixels)), each) for each in pictures]
    points, centres = (
        [hit for each in column for hit in each] for column in zip(*hits, strict=True)
    )
    yield _row(f"Found points within {POINT_TOLERANCE} pixels of paint", points)
    yield _row(f"Painted centres within {CENTRE_TOLERANCE} pixels of a found line", centres)
    finders: dict[str, Callable[[Frame], Array]] = {
        "Our": lambda frame: boundary_rows(markings_of(detector, frame))
    }
    if peer:
        finders["B-Human's"] = peer.rows
    for name, find in finders.items():
        errors = [boundary_error(find(Frame(each.pixels)), each) for each in pictures]
        title = f"{name} boundary within {BOUNDARY_TOLERANCE} pixels (mean {np.mean(errors):.1f})"
        yield _row(title, [error <= BOUNDARY_TOLERANCE for error in errors])


def marked_line_rows(detector: Detector, frames: list[PosedFrame]) -> Iterator[Row]:
    """Score the lines and crossings against three marked lines of each frame.

    The short side of the goal box joins the other two, in a T and in an L.
    """
    centres: list[bool] = []
    crossings: list[bool] = []
    for posed in frames:
        markings = markings_of(detector, posed.frame)
        distances = distances_to_lines(markings)
        for start, end in posed.lines.values():
            points = np.linspace(start, end, round(math.dist(start, end)))
            centres += (_at(distances, points) <= CENTRE_TOLERANCE).tolist()
        for kind, point in _corners(posed).items():
            found = [each.point for each in markings.crossings if each.kind == kind]
            crossings.append(any(math.dist(point, each) <= MARK_TOLERANCE for each in found))
    yield _row(f"Marked centres within {CENTRE_TOLERANCE} pixels of a found line", centres)
    yield _row(
        f"Marked crossings found within {MARK_TOLERANCE} pixels, as the right kind", crossings
    )


def _corners(posed: PosedFrame) -> dict[str, Array]:
    """Return where the connecting line meets each of the other two, if that is in the picture."""

    def homogeneous(name: str) -> Array:
        return np.cross(*np.column_stack([posed.lines[name], np.ones(2)]))

    corners = {}
    for kind, other in (("T", "border_line"), ("L", "goal_box_line")):
        meeting = np.cross(homogeneous("connecting_line"), homogeneous(other))
        point = meeting[:2] / meeting[2]
        if ((point > 0) & (point < (WIDTH, HEIGHT))).all():
            corners[kind] = point
    return corners


def penalty_mark_rows(detector: Detector, data: Path) -> Iterator[Row]:
    """Score the penalty marks against the boxes of the split `val`."""
    labels = datasets.class_names_with(["penalty_spot"])
    are_found: list[bool] = []
    are_right: list[bool] = []
    for labelled in datasets.load_frames(data, "val", None, labels):
        frame = read_image(labelled.path)
        boxes = true_boxes(labelled.objects, len(labels) - 1) * (frame.size * 2)
        marks = markings_of(detector, frame).penalty_marks
        points = np.array([each.point for each in marks]).reshape(-1, 1, 2)
        low, high = boxes[:, :2] - POINT_TOLERANCE, boxes[:, 2:] + POINT_TOLERANCE
        is_inside = ((points >= low) & (points <= high)).all(2)
        are_found += is_inside.any(0).tolist()
        are_right += is_inside.any(1).tolist()
    yield _row("Boxed penalty marks that are found", are_found)
    yield _row("Found penalty marks that are in such a box", are_right)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--boundary", type=Path, help="B-Human's FieldBoundary/net.onnx")
    parser.add_argument("--masks", default=HELD_OUT_MASKS, help="the names of the masked frames")
    parser.add_argument("--model", default="default")
    given = parser.parse_args()
    cv2.setNumThreads(1)
    detector, peer = Detector(given.model), given.boundary and BHumanBoundary(given.boundary)
    masked = read_masked_pictures(given.data / "field_masks")
    pictures = [picture for path, picture in masked.items() if path.match(given.masks)]
    for title, rows in (
        ("NimbRo's masks", mask_rows(detector, pictures, peer)),
        ("HULKs' marked lines", marked_line_rows(detector, read_posed_frames(given.data))),
        ("val", penalty_mark_rows(detector, given.data)),
    ):
        print_table([title, "of", "share"], rows)


if __name__ == "__main__":
    main()
