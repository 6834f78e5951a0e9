"""One pass of a command over its input, with the outputs, the progress bar and the statistics."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

from onboard_common.bags.result_bag import ResultBag
from onboard_common.errors import BadFrameError, InputError
from onboard_common.geometry.calibration import NO_CAMERA_INFO
from onboard_common.images.recording import Recorder
from onboard_common.memory import reuse_freed_memory
from onboard_common.outputs import require_distinct
from onboard_common.problems import Problem
from onboard_common.progress import RecordingProgress, note, warn
from onboard_common.review.page import Page
from onboard_common.sources import DropCounter, Shot, is_recording

ResultT = TypeVar("ResultT")
MAX_WARNINGS = 20


def require_images(source: Path, **options: object) -> None:
    """Refuse any of `options` that is set, because `source` is a bag of results without images."""
    for name, value in options.items():
        if value not in (None, False):
            flag = f"--{name.replace('_', '-')}"
            raise InputError(f"{source} holds results but no images, so {flag} cannot be used")


class Run:
    """One pass over a bag, a video or pictures. Use it as a context manager.

    The outputs get their final names when the `with` block ends without an error. The number of
    frames and their median processing time are then printed on standard error.

    Args:
        source: The input.
        unit: What to call the frames in messages, such as `frames` or `pairs`.
        fps: The frame rate of a written video. It also gives times to pictures, which have none.
        output: Where to save annotated frames.
        results: Where to save a bag of results.
        report: Where to save the review page.
        other_outputs: Paths that the caller writes. They must not clash with those above.
        each_frame: Whether the user asked for a line for each frame, as text or as JSON.

    Attributes:
        prints_summary: Whether the caller should print a summary at the end, and no line for each
            frame. If so, a progress bar is shown meanwhile.
        seconds: The time of the latest frame, from the start of the input.
        ms: The milliseconds that the latest frame took to process.
    """

    def __init__(
        self,
        source: Path,
        unit: str,
        fps: float,
        output: Path | None = None,
        results: Path | None = None,
        report: Path | None = None,
        *other_outputs: Path | None,
        each_frame: bool = False,
    ) -> None:
        require_distinct(output, results, report, *other_outputs)
        reuse_freed_memory()
        self._source = source
        self._fps = fps
        self.unit = unit
        self.prints_summary = not each_frame and is_recording(source)

        self.recorder = Recorder(output, fps) if output else None
        self.bag = ResultBag(results, fps) if results else None
        self.page = Page(report, source.resolve().name) if report else None
        self.outputs = ExitStack()
        for each in (self.recorder, self.bag, self.page):
            if each:
                self.outputs.push(each.__exit__)

        self.drops = DropCounter()
        self.count = 0
        self.seconds = 0.0
        self.ms = 0.0
        self._progress = RecordingProgress(source.name)
        self._ms_histogram: Counter[float] = Counter()  # unlike a list, it stays small
        self._warned: set[Problem] = set()
        self._lacks_camera_info = False

    def observe(self, shot: Shot, work: Callable[..., ResultT], *arguments: Any) -> ResultT | None:
        """Time and return `work(*arguments)`, and count the shot.

        If the work raises BadFrameError, the shot is counted as dropped and None is returned.
        """
        started = time.perf_counter()
        try:
            result = work(*arguments)
        except BadFrameError as error:
            self.drops.add(f"{shot.name}: {error}")
            return None
        self.ms = (time.perf_counter() - started) * 1e3
        self._ms_histogram[round(self.ms, 2)] += 1
        self._lacks_camera_info = bool(shot.topic) and shot.camera is None
        seconds = self.count / self._fps if shot.elapsed is None else shot.elapsed
        self.count_frame(seconds, shot.recording_length)
        if self.bag:
            self.bag.begin_frame(shot)
        return result

    def count_frame(self, seconds: float, recording_length: float | None = None) -> None:
        """Count a frame at `seconds` from the start, and move the progress bar there."""
        self.count += 1
        self.seconds = seconds
        if self.prints_summary:
            self._progress.move_to(seconds, recording_length)

    def warn_once(self, problem: Problem | None) -> None:
        """Print a problem as a warning, unless it was printed before."""
        if problem and problem not in self._warned and len(self._warned) < MAX_WARNINGS:
            self._warned.add(problem)
            warn(str(problem))

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *error: Any) -> None:
        self._progress.close()
        if error[0]:
            self.outputs.__exit__(*error)
            return
        dropped = self.drops.count
        with self.outputs:
            if not self.count:
                cause = f" ({dropped} dropped)" if dropped else ""
                raise InputError(f"{self._source}: no readable {self.unit}{cause}")
            if self.page:
                self.page.seconds = max(self.page.seconds, self.seconds)
                self.page.facts |= {self.unit: self.count, "dropped": dropped}
        if self._lacks_camera_info:
            note(str(NO_CAMERA_INFO))
        median = f", median {self._median_ms():.2f} ms" if self._ms_histogram else ""
        note(f"{self.count} {self.unit}, {dropped} dropped{median}")

    def _median_ms(self) -> float:
        times = sorted(self._ms_histogram)
        running_counts = list(accumulate(self._ms_histogram[each] for each in times))
        return times[bisect_left(running_counts, running_counts[-1] / 2)]
