"""Gather samples, check every image and find the runs of near-duplicates."""

import hashlib
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import compress
from operator import attrgetter
from pathlib import Path

import cv2
import numpy as np

from dare_ros.signs.tree import NONE, POSES
from dare_ros.stereo.sources import BagOptions
from dare_ros.training.data.layouts import read_files, read_recording
from dare_ros.training.data.samples import Sample, Spelling
from onboard_common.arrays import Array
from onboard_common.errors import BadFrameError, InputError
from onboard_common.images.scaling import resample
from onboard_common.progress import note, track, warn
from onboard_common.sources import is_recording

MAX_LOST_SHARE = 0.1
MAX_CLASSES = 200
READERS = 8
THUMBNAIL = 24
LOOK_ALIKE = 0.9  # correlation; CADDY's neighbours reach 0.97 and other people's hands 0.5
MAX_FRAME_STEP = 2
SCENE_BLOCK = 100  # no-gesture and pose footage is not a held sign, so it is cut into blocks
_origin = attrgetter("label", "scenario", "clip", "is_test")


@dataclass(frozen=True)
class Dataset:
    samples: list[Sample]
    side: int  # the typical picture's longer side
    fingerprint: str

    @property
    def views(self) -> int:
        return 2 if any(sample.right for sample in self.samples) else 1

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(sample.label for sample in self.samples))

    @property
    def trainable(self) -> Array:
        return np.flatnonzero([not sample.is_test for sample in self.samples])

    @property
    def test(self) -> Array:
        return np.flatnonzero([sample.is_test for sample in self.samples])

    def at(self, rows: Array) -> list[Sample]:
        return [self.samples[row] for row in rows]


@contextmanager
def open_dataset(
    sources: Sequence[Path], tables: Sequence[Path], options: BagOptions
) -> Iterator[Dataset]:
    """`tables` holds one CSV of intervals for each recording among `sources`, in their order."""
    if missing := [source for source in sources if not source.exists()]:
        raise InputError(f"{missing[0]}: no such file or folder")
    if len({source.resolve() for source in sources}) < len(sources):
        raise InputError("the same data is named twice")
    bags = [source for source in sources if is_recording(source)]
    if len(bags) != len(tables):
        raise InputError(
            f"each bag or video needs one --intervals CSV of start,end,label: got {len(bags)} and "
            f"{len(tables)}"
        )
    with tempfile.TemporaryDirectory(prefix="dare-") as scratch:
        samples: list[Sample] = []
        for source in sources:
            if source in bags:
                index = bags.index(source)
                folder = Path(scratch, str(index), source.name)
                samples += read_recording(source, tables[index], options, folder)
            else:
                samples += read_files(source)
        spell = Spelling()
        yield _checked([replace(sample, label=spell(sample.label)) for sample in samples])


def _look_at(sample: Sample) -> tuple[Array, int] | BadFrameError:
    try:
        left = sample.left.read()
        if sample.right and sample.right.read().pixels.shape[:2] != left.pixels.shape[:2]:
            raise BadFrameError(f"{sample.left}: its right view is of another size")
    except BadFrameError as error:
        return BadFrameError(str(error))  # without the traceback, which holds the pixels
    grey = cv2.cvtColor(resample(left.bgr(), (THUMBNAIL, THUMBNAIL)), cv2.COLOR_BGR2GRAY)
    return grey.ravel(), max(left.width, left.height)


def _checked(samples: list[Sample]) -> Dataset:
    classes = Counter(sample.label for sample in samples)
    if not 0 < len(classes) <= MAX_CLASSES:
        raise InputError(f"the data has {len(classes)} classes; 1 to {MAX_CLASSES} are allowed")
    kept, looks, sides, lost = [], [], [], 0
    readers = ThreadPoolExecutor(READERS)
    try:
        for sample, seen in zip(
            track(samples, "checking images"), readers.map(_look_at, samples), strict=True
        ):
            if isinstance(seen, BadFrameError):
                note(f"left out {seen}")
                lost += 1
                if lost > max(MAX_LOST_SHARE * len(samples), 2):
                    raise InputError(f"too many images are missing or damaged, such as {seen}")
            else:
                kept.append(sample)
                looks.append(seen[0])
                sides.append(seen[1])
    finally:
        readers.shutdown(cancel_futures=True)
    tested = {look.tobytes() for sample, look in zip(kept, looks, strict=True) if sample.is_test}
    is_fair = [
        each.is_test or look.tobytes() not in tested for each, look in zip(kept, looks, strict=True)
    ]
    if leaked := is_fair.count(False):
        warn(f"{leaked} images are in both the training and the test data; they do not train")
        kept, looks = list(compress(kept, is_fair)), list(compress(looks, is_fair))
    if gone := set(classes) - {sample.label for sample in kept}:
        raise InputError(f"class {min(gone)} has no readable image")
    kept = [replace(sample, run=run) for sample, run in zip(kept, _runs(kept, looks), strict=True)]
    digest = hashlib.sha256()
    for sample, look in zip(kept, looks, strict=True):
        facts = (sample.label, sample.run, sample.is_test, bool(sample.right), sample.hands)
        digest.update(repr(facts).encode() + look.tobytes())
    note(
        f"{len(kept)} samples of {len(classes)} classes in {kept[-1].run + 1} runs; {lost} left out"
    )
    return Dataset(kept, int(np.median(sides)), digest.hexdigest())


def _runs(samples: list[Sample], looks: list[Array]) -> list[int]:
    runs, length = [0], 1
    for index in range(1, len(samples)):
        before, sample = samples[index - 1 : index + 1]
        is_full = length >= SCENE_BLOCK and sample.label in (NONE, *POSES)
        goes_on = not is_full and _follows(before, sample, looks[index - 1], looks[index])
        runs.append(runs[-1] + (not goes_on))
        length = length + 1 if goes_on else 1
    return runs


def _follows(before: Sample, sample: Sample, earlier: Array, look: Array) -> bool:
    if _origin(before) != _origin(sample):
        return False
    if sample.clip:
        return True
    names = [re.fullmatch(r"(.*?)(\d{1,20})\D*", each.left.name) for each in (before, sample)]
    if names[0] and names[1] and names[0][1] == names[1][1]:
        if abs(int(names[1][2]) - int(names[0][2])) <= MAX_FRAME_STEP:
            return True
        if sample.scenario:  # CADDY numbers every frame, so a jump is another showing
            return False
    first, second = earlier - earlier.mean(), look - look.mean()
    return bool(first @ second >= LOOK_ALIKE * np.linalg.norm(first) * np.linalg.norm(second))
