"""Poses and the transform buffer: what is looked up, and what is refused."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation, Slerp

from nao_detector_ros.simulation.recording import make_transforms
from onboard_common.bags.formats.records import standard_types
from onboard_common.bags.transforms import RecordedTransforms
from onboard_common.bags.writer import BagWriter, make_image
from onboard_common.geometry.pose import Pose
from onboard_common.geometry.transforms import (
    TF_TYPE,
    TransformBuffer,
    TransformError,
    TransformSettings,
)

MS = 10**6


def random_pose(random):
    return Pose(*random.normal(size=3), *Rotation.random(random_state=random).as_quat())


def matrix(pose):
    whole = np.eye(4)
    whole[:3, :3], whole[:3, 3] = Rotation.from_quat(pose[3:]).as_matrix(), pose[:3]
    return whole


def serialised(stamp, links, little_endian=True):
    message = make_transforms(stamp, links)
    return bytes(standard_types().serialize_cdr(message, TF_TYPE, little_endian=little_endian))


def turning(times, speed=1.0):
    """Return a buffer with a head that turns at `speed` rad/s, sampled at `times` ms."""
    buffer = TransformBuffer()
    for time in times:
        buffer.add("base", "head", time * MS, Pose.from_angles(yaw=speed * time / 1000))
    return buffer


@pytest.mark.parametrize("seed", range(5))
def test_a_lookup_across_branches_agrees_with_matrices(seed):
    random, buffer = np.random.default_rng(seed), TransformBuffer()
    foot, neck, turned, eye, far = (random_pose(random) for _ in range(5))
    buffer.add("odom", "torso", 0, far)  # stale, but on neither branch
    buffer.add("torso", "foot", 0, foot, static=True)
    buffer.add("/head", "/eye", 0, eye, static=True)
    buffer.add("torso", "head", 9100 * MS, turned)
    buffer.add("torso", "head", 9000 * MS, neck)
    between = Slerp([0, 1], Rotation.from_quat([neck[3:], turned[3:]]))(0.3).as_quat()
    head = (*(0.7 * np.array(neck[:3]) + 0.3 * np.array(turned[:3])), *between)
    expected = np.linalg.inv(matrix(foot)) @ matrix(head) @ matrix(eye)
    assert matrix(buffer.lookup("foot", "/eye", 9030 * MS)) == pytest.approx(expected)


def test_angles_follow_rep_103():
    expected = Rotation.from_euler("xyz", (0.1, 0.2, 0.3)).as_matrix()
    assert matrix(Pose.from_angles((0, 0, 0), 0.1, 0.2, 0.3))[:3, :3] == pytest.approx(expected)


@given(st.lists(st.text("abc_é", min_size=1, max_size=12), min_size=2, unique=True), st.booleans())
def test_serialised_messages_are_read_whatever_their_padding(names, little_endian):
    random, buffer = np.random.default_rng(0), TransformBuffer()
    links = [(names[index], name, random_pose(random)) for index, name in enumerate(names[1:])]
    buffer.add_serialised(serialised(5 * 10**9 + 7, links, little_endian), False)
    for parent, child, pose in links:
        assert buffer.lookup(parent, child, 5 * 10**9 + 7, hold=False) == pytest.approx(pose)


@given(st.integers(0, 170), st.binary(max_size=8), st.booleans())
def test_a_damaged_message_gives_a_finite_pose_or_an_error(at, junk, cut):
    data, buffer = serialised(0, [("a", "b", Pose(1)), ("b", "c", Pose(2))]), TransformBuffer()
    buffer.add_serialised(data[:at] + junk + (b"" if cut else data[at + len(junk) :]), True)
    try:
        pose = buffer.lookup("a", "c", 0)
    except TransformError:
        return
    assert np.isfinite(pose).all()
    assert math.hypot(*pose[3:]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("times", "speed", "stamp", "words"),
    [
        ([0, 50, 100], 1, 140, "0.04 s too old"),
        ([0, 50, 100], 0, 400, "0.30 s too old"),
        ([500, 550], 1, 100, "0.40 s too new"),
        ([0, 50, 1000, 1050], 1, 500, "a gap of 0.9 s"),
        ([0, 60_000], 0, 500, "a gap of 60.0 s"),
        ([9000, 9050, *range(0, 2500, 50)], 1, 9020, "too old"),
        ([], 0, 0, "no transforms lead from 'head' to 'base'"),
    ],
)
def test_a_pose_that_may_have_moved_is_unknown(times, speed, stamp, words):
    with pytest.raises(TransformError, match=words):
        turning(times, speed).lookup("base", "head", stamp * MS)


def test_slow_publishers_and_still_frames_are_used():
    assert turning([0, 1000, 2000]).lookup("base", "head", 1250 * MS).yaw == pytest.approx(1.25)
    assert turning([0, 1000], 0).lookup("base", "head", 1900 * MS) == Pose()
    assert turning([9000, 9050, 0, 50]).lookup("base", "head", 20 * MS).yaw == pytest.approx(0.02)


def test_without_hold_a_sample_that_is_due_is_waited_for():
    with pytest.raises(TransformError) as caught:
        turning([0, 50, 100]).lookup("base", "head", 110 * MS, hold=False)
    assert caught.value.due_in == pytest.approx(0.04)


def test_a_loop_and_a_zero_quaternion_are_named():
    buffer = TransformBuffer()
    buffer.add("a", "b", 0, Pose(qw=0))
    with pytest.raises(TransformError, match="not a rotation"):
        buffer.lookup("a", "b", 0)
    buffer.add("a", "b", 0, Pose())
    buffer.add("b", "a", 0, Pose())
    with pytest.raises(TransformError, match="loop"):
        buffer.lookup("c", "b", 0)


def test_a_simulator_that_starts_again_is_not_mixed_with_its_first_run():
    buffer = turning(range(0, 3000, 20))
    for time in range(10, 4000, 20):
        buffer.add("base", "head", time * MS, Pose(1))
        assert buffer.lookup("base", "head", (time - 5) * MS) == pytest.approx(Pose(1))


def test_memory_is_bounded_and_static_frames_outlast_a_flood():
    buffer = TransformBuffer()
    buffer.add("head", "eye", 0, Pose(1), static=True)
    tracemalloc.start()
    for step in range(20_000):
        buffer.add("base", "head", step * MS, Pose(step))
    assert tracemalloc.get_traced_memory()[0] < 500_000
    tracemalloc.stop()
    for step in range(TransformSettings().max_frames + 20):
        buffer.add("base", f"marker{step}", step, Pose())
    assert buffer.lookup("base", "eye", 19_990 * MS).x == 19_991
    with pytest.raises(TransformError, match="no transforms"):
        buffer.lookup("base", "marker0", 0)


def test_a_bag_is_read_ahead_in_the_cameras_own_namespace(tmp_path):
    with BagWriter(tmp_path / "bag") as bag:
        bag.write("/nao1/top/image", make_image(np.zeros((2, 2, 3), np.uint8), "bgr8", 0), 0)
        for time in range(0, 500 * MS, 100 * MS):
            for robot, sign in (("nao1", 1), ("nao11", -1)):
                links = [("base", "head", Pose(sign * time / 1e9))]
                bag.write(f"/{robot}/tf", make_transforms(time, links), time + 300 * MS)
        bag.write("/tf_static", make_transforms(0, [("head", "eye", Pose(y=2))]), 9000 * MS)
    transforms = RecordedTransforms(tmp_path / "bag", None)
    assert transforms.lookup("base", "eye", 250 * MS, 260 * MS)[:2] == pytest.approx((0.25, 2))
    transforms.close()
