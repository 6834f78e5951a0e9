"""Compare our transform buffer with tf2, on seeded random trees with realistic faults."""

import json
import math
import subprocess
from pathlib import Path

import numpy as np
import pytest

from onboard_common.geometry.pose import Pose
from onboard_common.geometry.transforms import TransformBuffer, TransformError

SYSTEM_PYTHON = "/usr/bin/python3"
MS, START = 10**6, 1_700_000_000 * 10**9


def random_pose(random):
    return Pose.from_angles(random.normal(size=3).tolist(), *random.uniform(-3, 3, 3).tolist())


def random_samples(random, child, parents):
    """Return one frame's samples. They may be static, late, shuffled, invalid or reparented."""
    parent = "/" * (random.random() < 0.1) + random.choice(parents)
    if random.random() < 0.3:
        return [(parent, child, START, random_pose(random), True)]
    period, late = int(random.integers(10, 100)), int(random.integers(-100, 100))
    times = list(range(late, late + 800, period))
    if random.random() < 0.3:
        random.shuffle(times)
    samples, wanders = [], random.random() < 0.2
    for time in times:
        own = random.choice(parents) if wanders else parent
        samples.append((own, child, START + time * MS, random_pose(random), False))
        stamp = START + (time + 1) * MS
        faults = (
            (child, child, stamp, Pose(), False),
            (own, child, stamp, Pose(x=math.nan), False),
            (own, child, stamp, Pose(qw=0.5), False),
            (own, child, 10**9 + time * MS, Pose(), False),  # a second clock
        )
        samples += [each for each in faults if random.random() < 0.05]
    return samples


def random_case(seed):
    random = np.random.default_rng(seed)
    names = [f"frame{index}" for index in range(random.integers(3, 10))]
    samples = [
        sample
        for index, child in enumerate(names[1:], 1)
        if random.random() < 0.95
        for sample in random_samples(random, child, names[:index])
    ]
    if random.random() < 0.2:  # a loop above the tree
        samples += [(a, b, START, Pose(), True) for a, b in (("map", names[0]), (names[0], "map"))]
    stamps = [0, 0, *(START + random.integers(-200 * MS, 1000 * MS, 30)).tolist()]
    return samples, [(*random.choice(names, 2, replace=False), stamp) for stamp in stamps]


def our_answers(samples, lookups):
    buffer = TransformBuffer()
    for sample in samples:
        buffer.add(*sample)
    for lookup in lookups:
        try:
            yield buffer.lookup(*lookup, hold=False)
        except TransformError:
            yield None


def test_every_pose_that_tf2_gives_is_ours_too():
    has_tf2 = subprocess.run(["env", SYSTEM_PYTHON, "-Ic", "import tf2_py"], capture_output=True)
    if has_tf2.returncode:
        pytest.skip("needs Debian's python3-tf2")
    cases = [random_case(seed) for seed in range(200)]
    command = [SYSTEM_PYTHON, "-I", Path(__file__).with_name("tf2_oracle.py")]
    done = subprocess.run(command, input=json.dumps(cases), capture_output=True, text=True)
    answered = only_ours = 0
    for case, expected in zip(cases, json.loads(done.stdout), strict=True):
        has_loop = any(parent == "map" for parent, *_ in case[0])
        for lookup, ours, theirs in zip(case[1], our_answers(*case), expected, strict=True):
            if theirs:
                assert ours, lookup
                # tf2 interpolates in seconds as doubles, which hold these stamps to 0.2 us.
                assert ours.distance(Pose(*theirs)) < 1e-3, lookup
            answered += bool(theirs)
            # We also answer below a loop, and within 15 ms before a frame's first sample.
            only_ours += bool(ours and not theirs and not has_loop)
    assert answered > 2000
    assert only_ours < 0.05 * answered
