"""Pairing left and right frames by their stamps."""

from hypothesis import given
from hypothesis import strategies as st

from dare_ros.stereo.pairing import LEFT, RIGHT, Pairer

MS = 10**6  # nanoseconds


@given(st.lists(st.tuples(st.sampled_from([LEFT, RIGHT]), st.integers(0, 200))))
def test_pairs_are_close_in_time_and_every_frame_is_accounted_for(frames):
    pairer = Pairer(0.01, depth=3)
    pairs = [pair for side, ms in frames if (pair := pairer.add(side, ms * MS, (side, ms)))]
    assert all(
        (left[0], right[0]) == (LEFT, RIGHT) and abs(left[1] - right[1]) <= 10
        for left, right in pairs
    )
    assert pairer.waiting <= 6
    assert 2 * len(pairs) + pairer.unpaired + pairer.waiting == len(frames)


def test_pairing_goes_on_past_a_lost_frame_and_a_looped_bag():
    frames = [(LEFT, 100), (LEFT, 133), (RIGHT, 135), (RIGHT, 168), (RIGHT, 2), (LEFT, 0)]
    pairer = Pairer()
    assert [pair for side, ms in frames if (pair := pairer.add(side, ms * MS, ms))] == [
        (133, 135),
        (0, 2),
    ]
