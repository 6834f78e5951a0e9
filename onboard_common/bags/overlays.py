"""Create the message from which Foxglove's Image panel draws boxes and text on an image."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from rosbags.typesys import get_types_from_msg

from onboard_common.bags.own_messages import make_message, own_types
from onboard_common.images.drawing import WHITE, Colour, Mark

LINE_LOOP = 2  # the type of a PointsAnnotation that is a closed polygon
FONT_SHARE = 1 / 30  # of the image's height
MIN_FONT_SIZE = 10  # pixels
LINE_SPACING = 1.7  # font sizes
OUTLINE_WIDTH = 1 / 8  # font sizes
TEXT_BACKGROUND_OPACITY = 0.6

_STAMP = "builtin_interfaces/Time timestamp"
# The types of foxglove_msgs that we need, without the optional fields of its later releases. The
# bag holds these definitions, so that package need not be installed.
_FIELDS = {
    "Point2": "float64 x, float64 y",
    "Color": "float64 r, float64 g, float64 b, float64 a",
    "CircleAnnotation": f"{_STAMP}, Point2 position, float64 diameter, float64 thickness, "
    "Color fill_color, Color outline_color",
    "PointsAnnotation": f"{_STAMP}, uint8 type, Point2[] points, Color outline_color, "
    "Color[] outline_colors, Color fill_color, float64 thickness",
    "TextAnnotation": f"{_STAMP}, Point2 position, string text, float64 font_size, "
    "Color text_color, Color background_color",
    "ImageAnnotations": "CircleAnnotation[] circles, PointsAnnotation[] points, "
    "TextAnnotation[] texts",
}


@cache
def _register_types() -> None:
    for name, fields in _FIELDS.items():
        text = fields.replace(", ", "\n")
        own_types().register(get_types_from_msg(text, f"foxglove_msgs/msg/{name}"))


def _make(name: str, /, **fields: Any) -> Any:
    """Create a message of foxglove_msgs."""
    _register_types()
    return make_message(f"foxglove_msgs/msg/{name}", **fields)


def _colour(colour: Colour, opacity: float = 1) -> Any:
    blue, green, red = (each / 255 for each in colour)
    return _make("Color", r=red, g=green, b=blue, a=opacity)


def make_overlay(time: Any, height: int, marks: Sequence[Mark], lines: Sequence[str]) -> Any:
    """Create an ImageAnnotations with the boxes of `marks`, and with `lines` at the top left.

    `time` is the image's stamp, by which Foxglove pairs the two, and `height` is its height in
    pixels. `lines` must not be empty, because Foxglove may skip an image that has no annotation.
    """
    size = max(height * FONT_SHARE, MIN_FONT_SIZE)
    line_height = LINE_SPACING * size

    def text_at(text: str, x: float, y: float, colour: Colour) -> Any:
        return _make(
            "TextAnnotation",
            timestamp=time,
            position=_make("Point2", x=max(x, 0), y=max(y, line_height)),  # bottom left
            text=text,
            font_size=size,
            text_color=_colour(colour),
            background_color=_colour((0, 0, 0), TEXT_BACKGROUND_OPACITY),
        )

    def outline(mark: Mark) -> Any:
        x0, y0, x1, y1 = mark.box
        corners = [_make("Point2", x=x, y=y) for x, y in ((x0, y0), (x1, y0), (x1, y1), (x0, y1))]
        return _make(
            "PointsAnnotation",
            timestamp=time,
            type=LINE_LOOP,
            points=corners,
            outline_color=_colour(mark.colour),
            thickness=size * OUTLINE_WIDTH,
        )

    texts = [
        text_at(mark.text, mark.box[0], mark.box[1], mark.colour) for mark in marks if mark.text
    ]
    texts += [text_at(line, 0, line_height * row, WHITE) for row, line in enumerate(lines, 1)]
    return _make("ImageAnnotations", points=[*map(outline, marks)], texts=texts)
