"""Feature vectors, computed once and streamed from disk."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dare_ros.training.backbones import Extractor
from dare_ros.training.data.dataset import READERS
from dare_ros.training.data.samples import Sample
from onboard_common.arrays import Array
from onboard_common.progress import track

BATCH = 8
STORED_TYPE = np.dtype(np.float16)


def load_views(samples: Sequence[Sample], views: int, size: int) -> Array:
    """BGR bytes (samples, views, size, size, 3)."""
    with ThreadPoolExecutor(READERS) as readers:
        return np.stack(list(readers.map(lambda sample: sample.views(views, size), samples)))


def extract(
    extractor: Extractor, samples: Sequence[Sample], views: int, size: int, device: torch.device
) -> Iterator[Tensor]:
    """Batches of (samples, all views' features)."""
    extractor.to(device).eval()
    for start in track(range(0, len(samples), BATCH), "features"):
        batch = torch.from_numpy(load_views(samples[start : start + BATCH], views, size))
        with torch.no_grad():
            features = extractor(batch.flatten(0, 1).to(device)).reshape(len(batch), -1).cpu()
        yield features
    extractor.cpu()


class FeatureFile:
    """A row for each sample. Rows are read, not mapped, so memory stays small."""

    def __init__(self, path: Path, width: int) -> None:
        self._path, self._row_bytes = path, width * STORED_TYPE.itemsize
        self._timings = path.with_suffix(".seconds")

    @property
    def seconds(self) -> float:
        """The time that filling it took, over all attempts."""
        return float(np.fromfile(self._timings).sum())

    def fill(
        self,
        extractor: Extractor,
        samples: Sequence[Sample],
        views: int,
        size: int,
        device: torch.device,
    ) -> None:
        with self._path.open("ab") as file, self._timings.open("ab", buffering=0) as timings:
            done = file.tell() // self._row_bytes
            file.truncate(done * self._row_bytes)
            began = time.perf_counter()
            if done == len(samples):
                return
            for features in extract(extractor, samples[done:], views, size, device):
                file.write(features.clamp(-6e4, 6e4).numpy().astype(STORED_TYPE).tobytes())
                timings.write(np.float64(time.perf_counter() - began).tobytes())
                began = time.perf_counter()

    def read(self, rows: Array, width: int) -> Tensor:
        """The first `width` features of each row: the left view's come first."""
        table = np.empty((len(rows), width), STORED_TYPE)
        with self._path.open("rb") as file:
            for row, target in zip(rows.tolist(), table, strict=True):
                file.seek(row * self._row_bytes)
                file.readinto(target.data)
        return torch.from_numpy(table).float()
