"""How the times and the calibration of a stereo bag are read."""

import numpy as np
import pytest
from support import textured_pair

from dare_ros.observer import DiverObserver
from dare_ros.signs.classifier import Classifier
from dare_ros.simulation.dive import Dive
from dare_ros.stereo.sources import BagOptions, read_pairs
from dare_ros.training.data.layouts import read_recording
from onboard_common.bags.writer import BagWriter, make_camera_info, make_header, make_image
from onboard_common.errors import BadFrameError
from onboard_common.geometry.camera import Camera
from onboard_common.images.frames import Frame
from onboard_common.sources import DropCounter


def test_times_count_from_the_bags_start_though_the_camera_starts_late(tmp_path):
    path, start = tmp_path / "dive.mcap", 1_700_000_000 * 10**9
    with BagWriter(path) as bag:
        bag.write("/depth", make_header(start), start)
        for time in range(start + 24 * 10**8, start + 28 * 10**8, 10**8):
            for side, view, delay in zip(
                ("left", "right"), textured_pair(), (0, 10**7), strict=True
            ):
                bag.write(f"/{side}/image", make_image(view, "bgr8", time), time + delay)
    times = [left.elapsed for left, _ in read_pairs(path, DropCounter(), BagOptions())]
    assert times == [2.4, 2.5, 2.6, 2.7]
    (tmp_path / "labels.csv").write_text("start,end,label\n2.4,2.505,up\n2.505,2.8,down")
    samples = read_recording(path, tmp_path / "labels.csv", BagOptions(), tmp_path / "frames")
    assert [sample.label for sample in samples] == ["up", "up", "down", "down"]


def test_a_positive_p3_gives_the_same_range_and_a_warning_but_swapped_topics_are_refused():
    scene = Dive(["up"], distance=1.5).scene_at(7)
    views, classifier = list(map(Frame, scene.pair(np.random.default_rng(0)))), Classifier()

    def observe(*offsets):
        infos = (make_camera_info(640, 480, scene.focal, each, 0) for each in offsets)
        observer = DiverObserver(classifier)
        return observer.observe(*views, tuple(map(Camera.rectified, infos))), observer.problems

    (standard, silence), (odd, warning) = observe(0, scene.baseline), observe(0, -scene.baseline)
    assert odd.position.range == standard.position.range > 1
    assert (silence, "P[3] is positive" in warning[0].cause) == ([], True)
    with pytest.raises(BadFrameError, match="swapped"):
        observe(scene.baseline, 0)
