"""The table that `check-rig` prints, and the checks that both pipelines share.

A rig is a robot's cameras as they are set up: their drivers, clocks and calibration.
"""

import math
import statistics
from collections.abc import Iterable
from itertools import pairwise

import typer

from onboard_common.geometry.calibration import NO_CAMERA_INFO
from onboard_common.geometry.camera import Camera
from onboard_common.problems import Problem
from onboard_common.sources import DropCounter, Shot
from onboard_common.tables import markdown_table

MIN_RATE = 4.5  # frames per second; the pipelines were measured down to 5
MAX_GAP = 1.0  # seconds between two frames
# How much faster or slower than the recorder's clock the stamps may run. A simulator may be slow,
# but a wrong unit gives a factor of at least 1000.
MAX_CLOCK_RATIO = 100
MAX_LISTED_FORMATS = 3


class QuietDrops(DropCounter):
    """Counts dropped frames without printing them, and keeps the first cause for the table."""

    def __init__(self) -> None:
        super().__init__()
        self.first_cause = ""

    def add(self, cause: object, count: int = 1) -> None:
        self.first_cause = self.first_cause or str(cause)
        self.count += count


class Stream:
    """The times and formats of one image topic's frames."""

    def __init__(self, topic: str) -> None:
        self.topic = topic
        self.stamps: list[int] = []  # nanoseconds, from the headers
        self.times: list[int] = []  # nanoseconds, by the recorder's clock
        self.formats: dict[str, None] = {}  # used as a set that keeps its order

    def add(self, shot: Shot) -> None:
        self.stamps.append(shot.stamp or 0)
        self.times.append(shot.recorded_at or 0)
        self.formats[f"{shot.frame.width}x{shot.frame.height} {shot.frame.encoding}"] = None

    @property
    def seconds(self) -> float:
        """The time from the first frame to the latest."""
        return (self.times[-1] - self.times[0]) / 1e9 if self.times else 0.0


class RigReport:
    """Collects the results of checks. Each is a row with its name, a finding and any remedy."""

    def __init__(self) -> None:
        self._rows: list[tuple[str, str, str, str]] = []

    def add(self, check: str, finding: str, problems: Iterable[Problem | None] = ()) -> None:
        """Add a row for each problem. If there is none, add an `ok` row with the finding."""
        rows = [(check, "PROBLEM", *problem) for problem in dict.fromkeys(problems) if problem]
        self._rows += rows or [(check, "ok", finding, "")]

    def add_stream(self, stream: Stream) -> None:
        """Check that a topic has images, and check their rate and their stamps."""
        if not stream.stamps:
            empty = Problem(f"{stream.topic} has no readable image", "check the camera's driver")
            self.add("topic", "", [empty])
            return
        formats = ", ".join(list(stream.formats)[:MAX_LISTED_FORMATS])
        self.add("topic", f"{stream.topic}: {len(stream.stamps)} frames of {formats}")
        if len(stream.stamps) > 1:
            self._add_rate(stream)
            self._add_stamps(stream)

    def _add_rate(self, stream: Stream) -> None:
        rate = (len(stream.times) - 1) / stream.seconds if stream.seconds else math.inf
        gap = max(later - earlier for earlier, later in pairwise(stream.times)) / 1e9
        remedy = "raise the camera's rate, or see docs/cameras_and_bags.md on lost large images"
        problems = (
            Problem(f"only {rate:.1f} Hz", remedy) if rate < MIN_RATE else None,
            Problem(f"no image for {gap:.1f} s", remedy) if gap > MAX_GAP else None,
        )
        self.add("rate", f"{rate:.1f} Hz", problems)

    def _add_stamps(self, stream: Stream) -> None:
        steps = [later - earlier for earlier, later in pairwise(stream.stamps)]
        remedy = "have the driver stamp each image with its time of capture, by one steady clock"
        causes = []
        if repeated := steps.count(0):
            causes.append(f"{repeated} of {len(steps)} do not advance")
        if backward := sum(step < 0 for step in steps):
            causes.append(f"{backward} of {len(steps)} go back")
        if not causes and stream.seconds:
            pace = sum(steps) / 1e9 / stream.seconds
            if not 1 / MAX_CLOCK_RATIO < pace < MAX_CLOCK_RATIO:
                causes.append(f"advance {pace:.3g} s each second")
        problems = [Problem(cause, remedy) for cause in causes]
        delays = (time - stamp for time, stamp in zip(stream.times, stream.stamps, strict=True))
        delay = statistics.median(delays) / 1e9
        finding = f"in order; an image is {delay:.3f} s old when recorded"
        self.add("stamps", finding, problems)

    def add_drops(self, drops: QuietDrops) -> None:
        """Add a row if any messages could not be read."""
        if drops.count:
            cause = f"{drops.count} messages cannot be read, first {drops.first_cause}"
            self.add("messages", "", [Problem(cause, "check the driver, or set --encoding")])

    def add_calibration(self, check: str, camera: Camera | Problem | None) -> None:
        """Describe a camera's calibration, or say why it has none."""
        if not isinstance(camera, Camera):
            self.add(check, "", [camera or NO_CAMERA_INFO])
            return
        middle = camera.height / 2
        degrees = math.degrees(camera.bearing(0, middle) - camera.bearing(camera.width, middle))
        if camera.is_kind_assumed:
            lens = "not named as raw or rectified"
        elif camera.rectified_view or camera.distortion.any():
            lens = "raw"
        else:
            lens = "undistorted"
        self.add(check, f"{lens}, {degrees:.0f} degrees wide")

    def finish(self) -> None:
        """Print the table, and exit with status 1 if it holds a problem."""
        print(markdown_table(("Check", "Result", "Found", "Remedy"), self._rows))
        if any(result != "ok" for _, result, *_ in self._rows):
            raise typer.Exit(1)
