"""A data loader that lets the CPU's cores make batches while a GPU trains."""

import os
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

BatchT = TypeVar("BatchT")


class _Steps(Dataset[Any]):
    """Presents a function of the step number as a PyTorch data set."""

    def __init__(self, make: Callable[[int], object]) -> None:
        self._make = make

    def __getitem__(self, step: int) -> object:
        return self._make(step)


class BatchLoader(Generic[BatchT]):
    """Returns `make(step)`, which worker processes compute ahead if `device` is not the CPU.

    Call it with consecutive steps below `steps`. The first may be any, so that a run can resume. A
    batch should hold tensors, since those pass between processes without a copy.
    """

    def __init__(self, make: Callable[[int], BatchT], steps: int, device: torch.device) -> None:
        self._make, self._steps = make, steps
        self._workers = 0 if device.type == "cpu" else len(os.sched_getaffinity(0)) - 1
        self._batches: Iterator[BatchT] | None = None

    def __call__(self, step: int) -> BatchT:
        if not self._workers:
            return self._make(step)
        if self._batches is None:
            loader = DataLoader(
                _Steps(self._make),
                batch_size=None,
                sampler=range(step, self._steps),
                num_workers=self._workers,
                multiprocessing_context="fork",  # the workers share the decoded frames
            )
            self._batches = iter(loader)
        return next(self._batches)
