"""The range of the nearest thing ahead, which must never be long when something is near."""

import cv2
import numpy as np
import pytest

from dare_ros.simulation.dive import BASELINE, FOCAL, stereo_cameras
from dare_ros.simulation.swim import Swim
from dare_ros.stereo.files import find_pairs
from dare_ros.stereo.nearest import nearest_range
from onboard_common.images.file_tree import FileTree

CAMERAS = stereo_cameras()


def render_views(seed, buddy_at=None):
    """Render a diver 4.5 m away, a floor from 2.9 m on, and a buddy if their place is given."""
    swim = Swim(seed, buddy_at is not None)
    for swimmer, place in zip(swim.swimmers, ((-1.2, 0, 4.5), buddy_at), strict=False):
        swimmer.place = np.array(place, float)
    scene, random = swim.scene(), np.random.default_rng(0)
    return [scene.photograph(random, is_right, oversampling=1) for is_right in (False, True)]


@pytest.fixture(scope="module")
def far_views():
    return render_views(0)


@pytest.mark.parametrize("metres", [0.3, 0.5, 1.0])
@pytest.mark.parametrize("side", [-1, 0, 1])
def test_a_near_diver_gives_a_short_range(metres, side):
    views = render_views(side + 1, (0.4 * side * metres, 0, metres))
    assert nearest_range(views, *CAMERAS) < 1.1 * metres


@pytest.mark.parametrize("metres", [0.3, 0.5])
@pytest.mark.parametrize(
    ("columns", "texture"), [((0, 1000), 1), ((0, 400), 0), ((300, 1000), 0), ((600, 1000), 0)]
)
def test_a_near_dark_surface_with_little_or_no_texture_gives_a_short_range(
    far_views, metres, columns, texture
):
    random, views = np.random.default_rng(0), [view.copy() for view in far_views]
    surface = 25 + texture * cv2.resize(random.normal(size=(24, 50)), (1000, 480), None, 0, 0, 2)
    for view, shift in zip(views, (0, round(FOCAL * BASELINE / metres)), strict=True):
        first, last = np.clip(np.subtract(columns, shift), 0, 640)
        part = surface[:, first + shift : last + shift, None]
        view[:, first:last] = part + random.normal(0, 3, (480, last - first, 3))
    assert nearest_range(views, *CAMERAS) < 1.1 * metres


@pytest.mark.parametrize(("count", "radius"), [(0, 0), (200, 3), (20, 12)])
def test_particles_and_bubbles_are_not_obstacles(far_views, count, radius):
    views, random = [view.copy() for view in far_views], np.random.default_rng(0)
    for x, y, disparity in random.integers((0, 0, 60), (640, 480, 320), (count, 3)).tolist():
        for view, shift in zip(views, (0, disparity), strict=True):
            cv2.circle(view, (x - shift, y), radius, (235, 235, 235), cv2.FILLED)
    assert 3.5 < nearest_range(views, *CAMERAS) < 4.6


@pytest.mark.parametrize("noise", [1, 3, 8])
def test_open_water_is_unknown(noise):
    water, random = np.linspace(60, 160, 480)[:, None, None], np.random.default_rng(noise)
    views = [np.uint8(water + random.normal(0, noise, (480, 640, 3))) for _ in range(2)]
    assert nearest_range(views, *CAMERAS) is None


def test_real_divers_are_found_within_their_known_disparities(data):
    for pair in find_pairs(FileTree(data / "caddy/sample")):
        metres = nearest_range([picture.read().bgr() for picture in pair], *CAMERAS)
        assert 60 < FOCAL * BASELINE / metres < 145
