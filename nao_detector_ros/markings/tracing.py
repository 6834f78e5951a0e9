"""Find the centres of lines on parallel scanlines, and link them into chains.

`grid.py` explains the scanlines. Here a point's `across` says which scanline it is on, and its
`along` says where on that scanline. Both are in pixels.
"""

import math
from dataclasses import dataclass

import numpy as np

from nao_detector_ros.markings.grid import CELL, STEP
from onboard_common.arrays import Array
from onboard_common.detection.heatmap import logit_of

# (across, along, slope, logit). It is a plain tuple, since a frame has hundreds of them.
Point = tuple[float, float, float, float]


@dataclass(frozen=True)
class TracingSettings:
    """Which points are linked. Looser limits give longer chains, and more wrong ones."""

    min_point_score: float = 0.35
    min_chain_score: float = 0.6  # of the mean logit
    min_points: int = 2
    max_step: float = 2.0 * CELL  # so one scanline may be skipped, as at a crossing
    max_miss: float = 4.0  # pixels by which a point may miss the place that the slopes predict
    max_turn: float = 0.45  # the change of slope between two points, so that a corner ends a chain
    # A diagonal line shows on both sets of scanlines. Each keeps it only up to this mean slope.
    max_mean_slope: float = 1.04


SETTINGS = TracingSettings()


def trace_lines(scans: Array) -> list[tuple[list[Point], float]]:
    """Return each line on the scanlines (3, scanlines, samples) as a chain, with its mean logit."""
    lines, min_logit = [], logit_of(SETTINGS.min_chain_score)
    for chain in _link(_find_centres(scans)):
        first, last = chain[0], chain[-1]
        is_steep = abs(last[1] - first[1]) > SETTINGS.max_mean_slope * (last[0] - first[0])
        if len(chain) >= SETTINGS.min_points and not is_steep:
            logit = sum([point[3] for point in chain]) / len(chain)
            if logit >= min_logit:
                lines.append((chain, logit))
    return lines


def _find_centres(scans: Array) -> list[Point]:
    """Return the points where the offset falls through zero, in the order of their scanlines."""
    logits, offsets, angles = scans.reshape(3, -1)
    at = np.flatnonzero(logits[:-1] > logit_of(SETTINGS.min_point_score))
    has_next_sample = (at + 1) % scans.shape[2] > 0
    at = at[has_next_sample & (offsets[at] > 0) & (offsets[at + 1] <= 0)]
    before = offsets[at]
    scanlines, samples = np.divmod(at, scans.shape[2])
    across = (scanlines + 0.5) * CELL
    along = (samples + 0.5 + before / (before - offsets[at + 1])) * STEP
    columns = across, along, np.tan(angles[at]), logits[at]
    return list(zip(*[each.tolist() for each in columns], strict=True))


def _link(points: list[Point]) -> list[list[Point]]:
    """Append each point to the chain that leads to it most exactly, or begin a chain with it."""
    chains: list[list[Point]] = []
    open_chains: list[list[Point]] = []
    scanline, max_turn = -math.inf, SETTINGS.max_turn
    for point in points:
        across, along, slope, _ = point
        if across != scanline:
            scanline = across
            open_chains = [
                each for each in open_chains if across - each[-1][0] <= SETTINGS.max_step
            ]
        best, smallest_miss = None, SETTINGS.max_miss
        for chain in open_chains:
            last_across, last_along, last_slope, _ = chain[-1]
            miss = abs(along - last_along - (across - last_across) * (slope + last_slope) / 2)
            if miss < smallest_miss and last_across < across and abs(slope - last_slope) < max_turn:
                best, smallest_miss = chain, miss
        if best is None:
            best = []
            chains.append(best)
            open_chains.append(best)
        best.append(point)
    return chains
