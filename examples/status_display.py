"""An example display: `diver/status` in large type, as an image for a tablet or a small screen.

A diver must see what they confirm, so a read-back is never cut: the type shrinks until it fits.
"""

import array
import textwrap
from functools import lru_cache
from typing import Any

from onboard_vision.msg import DiverStatus
from PIL import Image, ImageDraw, ImageFont
from pydantic import Field
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image as ImageMessage

from onboard_common.errors import InputError
from onboard_common.nodes.parameters import Parameters
from onboard_common.nodes.runner import run_with_ros, spin
from onboard_common.settings import Record

PERIOD = 0.5  # seconds between images while the status stays the same
HEADING_SHARE = 0.22  # of the height, for the coloured heading
MARGIN_SHARE = 0.03  # of the height
SMALLEST_TYPE = 6  # pixels
SHRINK_FACTOR = 0.92  # on the size of the type, each time that the text does not fit
MAX_CHARACTERS = 4000  # more than the longest mission
SYSTEM_FONT = "DejaVuSans-Bold.ttf"  # it has most alphabets
# Water takes the colour out of a screen, so each state also has its word.
HEADINGS = {
    DiverStatus.STATE_WAITING: ("WAIT", "silver"),
    DiverStatus.STATE_READY: ("READY", "lime"),
    DiverStatus.STATE_LISTENING: ("READING", "deepskyblue"),
    DiverStatus.STATE_CONFIRMING: ("CONFIRM?", "yellow"),
    DiverStatus.STATE_ACCEPTED: ("SENT", "lime"),
    DiverStatus.STATE_REFUSED: ("REFUSED", "tomato"),
    DiverStatus.STATE_STOPPED: ("STOPPED", "tomato"),
}
OFFLINE = ("OFFLINE", "silver")


class DisplaySettings(Record):
    """The parameters of the display's node."""

    width: int = Field(640, ge=160, le=3840, description="Pixels.")
    height: int = Field(400, ge=120, le=2160, description="Pixels.")
    font: str = Field("", description="A TrueType file. Empty: DejaVu Sans, or Pillow's own.")


@lru_cache(256)
def _font(name: str, size: int) -> Any:
    """Load the user's font, or else the system's, or else Pillow's own."""
    try:
        return ImageFont.truetype(name or SYSTEM_FONT, size)
    except OSError:
        if name:
            raise InputError(f"font: {name} is not a TrueType font that can be read") from None
        return ImageFont.load_default(size)


def _fit(text: str, font_name: str, width: float, height: float) -> tuple[str, Any]:
    """Wrap the text, and return it with the largest font in which it fits that many pixels."""
    measure = ImageDraw.Draw(Image.new("1", (1, 1)))
    longest_word, size = max(map(len, text.split()), default=1), float(height)
    while True:
        font = _font(font_name, round(size))
        columns = int(width * len(text) / max(font.getlength(text), 1))
        lines = textwrap.fill(text, max(columns, 1))
        left, top, right, bottom = measure.multiline_textbbox((0, 0), lines, font)
        fits = columns >= longest_word and right - left <= width and bottom - top <= height
        if fits or size <= SMALLEST_TYPE:
            return lines, font
        size *= SHRINK_FACTOR


def words_of(status: DiverStatus | None) -> tuple[str, str, str]:
    """Return the heading, its colour, and the text below it. None stands for no caddian_node."""
    if status is None:
        return *OFFLINE, "no sign is read"
    heading, colour = HEADINGS.get(status.state, OFFLINE)
    if status.cause == DiverStatus.CAUSE_CONFIRMATION:
        heading = "NOW REST"
    text = status.read_back if status.state != DiverStatus.STATE_STOPPED else ""
    text = text or status.text
    return heading, colour, text if len(text) <= MAX_CHARACTERS else "too long to show"


def draw(heading: str, colour: str, text: str, settings: DisplaySettings) -> Image.Image:
    """Draw a heading on a coloured bar, and the text below it in white on black."""
    width, height = settings.width, settings.height
    picture = Image.new("RGB", (width, height), "black")
    pen = ImageDraw.Draw(picture)
    split, margin = HEADING_SHARE * height, MARGIN_SHARE * height
    pen.rectangle((0, 0, width, split), colour)
    for words, top, bottom, ink in ((heading, 0, split, "black"), (text, split, height, "white")):
        lines, font = _fit(words, settings.font, width - 2 * margin, bottom - top - 2 * margin)
        x0, y0, x1, y1 = pen.multiline_textbbox((0, 0), lines, font, align="center")
        corner = ((width - x0 - x1) / 2, (top + bottom - y0 - y1) / 2)
        pen.multiline_text(corner, lines, ink, font, align="center")
    return picture


class StatusDisplay(Node):  # type: ignore[misc]
    """Publishes the picture of the latest status, on every change and at a steady rate."""

    def __init__(self) -> None:
        super().__init__("status_display")
        declared = Parameters(self, DisplaySettings())
        declared.locked = frozenset(DisplaySettings.model_fields)
        self._settings = declared.values
        self._status: DiverStatus | None = None
        self._words: tuple[str, str, str] | None = None
        width, height = self._settings.width, self._settings.height
        self._image = ImageMessage(width=width, height=height, encoding="rgb8", step=3 * width)
        self._output = self.create_publisher(ImageMessage, "diver/display", 1)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._statuses = self.create_subscription(
            DiverStatus, "diver/status", self._on_status, latched
        )
        self.create_timer(PERIOD, self._on_tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self._show(None)

    def _on_status(self, status: DiverStatus) -> None:
        self._status, self._image.header = status, status.header
        self._show(status)

    def _on_tick(self) -> None:
        # Once caddian_node is gone, its last read-back must not stay on the screen.
        self._show(self._status if self.count_publishers(self._statuses.topic_name) else None)

    def _show(self, status: DiverStatus | None) -> None:
        """Publish the picture, and draw it anew only if its words have changed."""
        if (words := words_of(status)) != self._words:
            self._words = words
            self._image.data = array.array("B", draw(*words, self._settings).tobytes())
        self._output.publish(self._image)


def main() -> None:
    run_with_ros(lambda stop: spin(StatusDisplay(), stop))


if __name__ == "__main__":
    main()
