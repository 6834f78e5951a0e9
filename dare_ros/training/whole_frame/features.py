"""Compute a backbone's feature vectors, and cache them in a file that is read row by row."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from dare_ros.training.backbones import Extractor
from dare_ros.training.data.dataset import READER_THREADS
from dare_ros.training.data.samples import Sample
from onboard_common.arrays import Array
from onboard_common.progress import track

BATCH = 8  # samples that pass through the backbone together
STORED_TYPE = np.dtype(np.float16)
MAX_STORED_VALUE = 6e4  # a little under the largest float16


def load_views(samples: Sequence[Sample], views: int, size: int) -> Array:
    """Read and resize the samples' pictures, giving BGR bytes (samples, views, size, size, 3)."""
    with ThreadPoolExecutor(READER_THREADS) as readers:
        return np.stack(list(readers.map(lambda sample: sample.views(views, size), samples)))


def extract_features(
    extractor: Extractor, samples: Sequence[Sample], views: int, size: int, device: torch.device
) -> Iterator[Tensor]:
    """Yield the samples' features in batches of shape (N, views * width), left view first."""
    extractor.to(device).eval()
    for start in track(range(0, len(samples), BATCH), "features"):
        batch = torch.from_numpy(load_views(samples[start : start + BATCH], views, size))
        with torch.no_grad():
            features = extractor(batch.flatten(0, 1).to(device)).reshape(len(batch), -1).cpu()
        yield features
    extractor.cpu()


class FeatureFile:
    """A file with one row of `width` float16 features for each sample.

    Rows are read when they are needed rather than memory-mapped, so that memory use stays small.
    """

    def __init__(self, path: Path, width: int) -> None:
        self._path = path
        self._row_bytes = width * STORED_TYPE.itemsize
        self._timings = path.with_suffix(".seconds")

    @property
    def seconds(self) -> float:
        """The time that filling the file took, summed over all interrupted runs."""
        return float(np.fromfile(self._timings).sum())

    def fill(
        self,
        extractor: Extractor,
        samples: Sequence[Sample],
        views: int,
        size: int,
        device: torch.device,
    ) -> None:
        """Append the features of the samples that the file does not hold yet."""
        with self._path.open("ab") as file, self._timings.open("ab", buffering=0) as timings:
            done = file.tell() // self._row_bytes
            file.truncate(done * self._row_bytes)  # an interruption may have left half a row
            began = time.perf_counter()
            if done == len(samples):
                return
            for features in extract_features(extractor, samples[done:], views, size, device):
                clamped = features.clamp(-MAX_STORED_VALUE, MAX_STORED_VALUE)
                file.write(clamped.numpy().astype(STORED_TYPE).tobytes())
                timings.write(np.float64(time.perf_counter() - began).tobytes())
                began = time.perf_counter()

    def read(self, rows: Array, width: int) -> Tensor:
        """Return the first `width` features of those rows, as float32 of shape (N, width)."""
        table = np.empty((len(rows), width), STORED_TYPE)
        with self._path.open("rb") as file:
            for row, target in zip(rows.tolist(), table, strict=True):
                file.seek(row * self._row_bytes)
                file.readinto(target.data)
        return torch.from_numpy(table).float()
