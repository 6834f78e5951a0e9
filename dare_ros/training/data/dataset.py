"""Gather samples from several sources, check every image, and group near-duplicates into runs."""

import hashlib
import re
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from dare_ros.signs.tree import NONE, POSES
from dare_ros.stereo.sources import BagOptions
from dare_ros.training.data.layouts import read_files, read_recording
from dare_ros.training.data.samples import LabelSpeller, Sample
from onboard_common.arrays import Array
from onboard_common.errors import BadFrameError, InputError
from onboard_common.images.scaling import resample
from onboard_common.progress import note, track, warn
from onboard_common.sources import is_recording

READER_THREADS = 8  # that decode pictures
_NUMBERED_NAME = re.compile(r"(?P<prefix>.*?)(?P<number>\d{1,20})\D*")
_origin_of = attrgetter("label", "scenario", "clip", "is_test")  # a run shares all of these


@dataclass(frozen=True)
class DatasetSettings:
    """What data is refused, and which frames count as one run of near-duplicates."""

    # Raising it accepts more classes, which are more likely a mistake in the folders.
    max_classes: int = 200
    # The share of the images that may be missing or damaged. Raising it tolerates more.
    max_unreadable_share: float = 0.1
    # This many may be, even in a small data set.
    always_tolerated: int = 2
    # Pixels on the side of the thumbnails that are compared. Raising it finds fewer frames alike.
    thumbnail_side: int = 24
    # The correlation of two thumbnails in one run. CADDY's neighbours reach 0.97, and different
    # people's hands 0.5. Raising it gives more runs, and more leaks between folds.
    min_correlation: float = 0.9
    # The same for two files with neighbouring numbers, which may just be photos that were counted.
    min_numbered_correlation: float = 0.7
    # The difference of two file numbers in one run. Raising it gives fewer and longer runs.
    max_number_step: int = 2
    # Frames after which a run of `none` or of a pose is cut, since such footage goes on for long.
    # Raising it gives fewer and longer runs.
    max_scenery_run: int = 100


SETTINGS = DatasetSettings()


@dataclass(frozen=True)
class Dataset:
    """Samples whose images are all readable. A row is an index into `samples`."""

    samples: list[Sample]
    side: int  # the median of the pictures' longer sides, in pixels
    fingerprint: str  # changes when any picture or label does

    @property
    def views(self) -> int:
        """2 if any sample is a stereo pair, and otherwise 1."""
        return 2 if any(sample.right for sample in self.samples) else 1

    @property
    def labels(self) -> list[str]:
        """Every label, in the order in which they first appear."""
        return list(dict.fromkeys(sample.label for sample in self.samples))

    @property
    def trainable(self) -> Array:
        """The rows that may train."""
        return np.flatnonzero([not sample.is_test for sample in self.samples])

    @property
    def test(self) -> Array:
        """The rows of the data's own validation and test splits, which never train."""
        return np.flatnonzero([sample.is_test for sample in self.samples])

    def at(self, rows: Array) -> list[Sample]:
        """Return the samples in those rows."""
        return [self.samples[row] for row in rows]


class _CheckedSample(NamedTuple):
    """A sample whose pictures were read."""

    sample: Sample
    thumbnail: Array  # its left view in grey, tiny and flattened
    side: int  # the longer side of that view, in pixels


@contextmanager
def open_dataset(
    sources: Sequence[Path], tables: Sequence[Path], options: BagOptions
) -> Iterator[Dataset]:
    """Read and check all sources. Frames from recordings stay on disk until the context ends.

    Args:
        sources: Folders, zip files, exports, bags and videos.
        tables: One CSV of intervals for each bag or video among the sources, in the same order.
        options: How to read those recordings.
    """
    table_of = _match_tables(sources, tables)
    with tempfile.TemporaryDirectory(prefix="dare-") as scratch:
        samples: list[Sample] = []
        for index, source in enumerate(sources):
            if source in table_of:
                folder = Path(scratch, str(index), source.name)
                samples += read_recording(source, table_of[source], options, folder)
            else:
                samples += read_files(source)
        spell = LabelSpeller()
        yield _build_dataset([replace(sample, label=spell(sample.label)) for sample in samples])


def _match_tables(sources: Sequence[Path], tables: Sequence[Path]) -> dict[Path, Path]:
    """Check the sources' paths, and return each recording's table of intervals."""
    if missing := [source for source in sources if not source.exists()]:
        raise InputError(f"{missing[0]}: no such file or folder")
    if len({source.resolve() for source in sources}) < len(sources):
        raise InputError("the same data is named twice")
    recordings = [source for source in sources if is_recording(source)]
    if len(recordings) != len(tables):
        raise InputError(
            "each bag or video needs one --intervals CSV of start,end,label: "
            f"got {len(recordings)} and {len(tables)}"
        )
    return dict(zip(recordings, tables, strict=True))


def _build_dataset(samples: list[Sample]) -> Dataset:
    classes = {sample.label for sample in samples}
    if not 0 < len(classes) <= SETTINGS.max_classes:
        raise InputError(
            f"the data has {len(classes)} classes; 1 to {SETTINGS.max_classes} are allowed"
        )
    readable = _check_images(samples)
    checked = _drop_copies_of_test_images(readable)
    if lost := classes - {each.sample.label for each in checked}:
        raise InputError(f"class {min(lost)} has no readable image")
    checked = _number_runs(checked)
    runs, left_out = checked[-1].sample.run + 1, len(samples) - len(readable)
    note(f"{len(checked)} samples of {len(classes)} classes in {runs} runs; {left_out} left out")
    side = int(np.median([each.side for each in readable]))
    return Dataset([each.sample for each in checked], side, _fingerprint(checked))


def _check_images(samples: list[Sample]) -> list[_CheckedSample]:
    """Return the samples whose images can be read, and name the others. Too many are an error."""
    allowed = max(SETTINGS.max_unreadable_share * len(samples), SETTINGS.always_tolerated)
    checked, unreadable = [], 0
    readers = ThreadPoolExecutor(READER_THREADS)
    try:
        outcomes = readers.map(_check_sample, samples)
        for _, outcome in zip(track(samples, "checking images"), outcomes, strict=True):
            if isinstance(outcome, _CheckedSample):
                checked.append(outcome)
                continue
            note(f"left out {outcome}")
            unreadable += 1
            if unreadable > allowed:
                raise InputError(f"too many images are missing or damaged, such as {outcome}")
    finally:
        readers.shutdown(cancel_futures=True)
    return checked


def _check_sample(sample: Sample) -> _CheckedSample | str:
    """Read a sample's pictures. Return its thumbnail, or the reason why it cannot be used."""
    try:
        left = sample.left.read()
        if sample.right and sample.right.read().pixels.shape[:2] != left.pixels.shape[:2]:
            return f"{sample.left}: its right view is of another size"
    except BadFrameError as error:
        return str(error)  # the error itself would keep the pixels alive through its traceback
    side = SETTINGS.thumbnail_side
    grey = cv2.cvtColor(resample(left.bgr(), (side, side)), cv2.COLOR_BGR2GRAY)
    return _CheckedSample(sample, grey.ravel(), max(left.width, left.height))


def _drop_copies_of_test_images(checked: list[_CheckedSample]) -> list[_CheckedSample]:
    """Leave out each training sample whose picture is also in the test data, with a warning."""
    tested = {each.thumbnail.tobytes() for each in checked if each.sample.is_test}
    kept = [
        each for each in checked if each.sample.is_test or each.thumbnail.tobytes() not in tested
    ]
    if copies := len(checked) - len(kept):
        warn(f"{copies} images are in both the training and the test data; they do not train")
    return kept


def _number_runs(checked: list[_CheckedSample]) -> list[_CheckedSample]:
    """Return the samples with their run numbers, which count up from 0."""
    numbered, run, run_length = checked[:1], 0, 1
    for previous, current in pairwise(checked):
        is_scenery = current.sample.label in (NONE, *POSES)
        is_full = is_scenery and run_length >= SETTINGS.max_scenery_run
        if is_full or not _continues_run(previous, current):
            run, run_length = run + 1, 0
        run_length += 1
        numbered.append(current._replace(sample=replace(current.sample, run=run)))
    return numbered


def _continues_run(previous: _CheckedSample, current: _CheckedSample) -> bool:
    """Return whether two neighbouring samples are frames of one repetition of a sign.

    The data's own clips decide if it has any, and so do CADDY's file numbers. Otherwise the
    pictures must look alike, though less so if their numbers are neighbours.
    """
    if _origin_of(previous.sample) != _origin_of(current.sample):
        return False
    if current.sample.clip:
        return True
    before, after = (
        _NUMBERED_NAME.fullmatch(each.sample.left.name) for each in (previous, current)
    )
    correlation = SETTINGS.min_correlation
    if before and after and before["prefix"] == after["prefix"]:
        is_next = abs(int(after["number"]) - int(before["number"])) <= SETTINGS.max_number_step
        if current.sample.scenario:  # CADDY numbers every frame, so a jump is a new repetition
            return is_next
        correlation = SETTINGS.min_numbered_correlation if is_next else correlation
    first, second = (each.thumbnail - each.thumbnail.mean() for each in (previous, current))
    needed = correlation * np.linalg.norm(first) * np.linalg.norm(second)
    return bool(first @ second >= needed)


def _fingerprint(checked: list[_CheckedSample]) -> str:
    """Return a hash of the pictures and their labels, which does not depend on where they lie."""
    digest = hashlib.sha256()
    for sample, thumbnail, _ in checked:
        facts = (sample.label, sample.run, sample.is_test, bool(sample.right), sample.hands)
        digest.update(repr(facts).encode() + thumbnail.tobytes())
    return digest.hexdigest()
