"""Run the launch files with the real `ros2 launch`, if that is installed."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onboard_vision.msg import DiverAction, RobotBoxArray
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from support import run, textured_pair, write_stereo_bag

from onboard_common.bags.writer import BagWriter, make_image
from scripts.harness import PROFILE_VARIABLES

pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="needs upstream's ros2 launch")
LAUNCH = ("ros2", "launch", "onboard_vision")


def write_bag(path, topics, picture):
    with BagWriter(path) as bag:
        for stamp in range(10**9, 2 * 10**9, 10**8):
            for topic in topics:
                bag.write(topic, make_image(picture, "bgr8", stamp), stamp)
    return path


def replay(ros, name, kind, topics, *arguments):
    """Run a replay until it ends by itself. Return the number of results on each topic."""
    heard = [ros.listen(kind, topic) for topic in topics]
    launch = ros.run([*LAUNCH, name, "rate:=100", *arguments])
    ros.wait(lambda: launch.has_ended)
    assert launch.popen.returncode == 0
    return list(map(len, heard))


@pytest.mark.parametrize(
    ("cameras", "arguments", "counts"),
    [
        (["front", "bottom"], [], [0, 10, 10]),
        (["front", "bottom"], ["topic:=/camera/front/image_raw"], [10, 0, 0]),
        (["eye"], ["model:=fast"], [10, 0, 0]),
    ],
)
def test_a_nao_replay_answers_every_frame_and_ends(ros, tmp_path, cameras, arguments, counts):
    topics = [f"/camera/{name}/image_raw" for name in cameras]
    bag = write_bag(tmp_path / 'Tom\'s "game" 1.mcap', topics, textured_pair()[0])
    results = [f"{space}/robot_boxes" for space in ("", "/camera/top", "/camera/bottom")]
    arguments = [f"bag:={bag}", *arguments]
    assert replay(ros, "replay_nao.launch.xml", RobotBoxArray, results, *arguments) == counts


def test_a_dive_replay_answers_every_pair_with_the_robots_settings(ros, tmp_path):
    dive = ("replay_auv.launch.xml", DiverAction, ["/diver/action"])
    bag = write_stereo_bag(tmp_path / "dive", [textured_pair()] * 90)
    assert replay(ros, *dive, f"bag:={bag}") == [90]
    bag = write_bag(tmp_path / "joined.mcap", ["/zed"], np.hstack(textured_pair()))
    (tmp_path / "auv.yaml").write_text("/**/dare_node: {ros__parameters: {side_by_side: true}}")
    assert replay(ros, *dive, f"bag:={bag}", f"config:={tmp_path}/auv.yaml") == [10]
    assert replay(ros, *dive, f"bag:={bag}", "mono:=true") == [10]


@pytest.mark.parametrize("name", ["replay_auv.launch.xml", "replay_nao.launch.xml"])
def test_a_replay_ends_on_an_error(ros, name):
    done = subprocess.run([*LAUNCH, name, "bag:=gone.mcap"], capture_output=True, timeout=120)
    assert done.returncode
    assert b"gone.mcap: no such file" in done.stdout


@pytest.mark.parametrize("variable", PROFILE_VARIABLES)
def test_arguments_win_over_the_file_and_the_users_profile_is_kept(ros, tmp_path, variable):
    config, profile = tmp_path / "auv.yaml", tmp_path / "mine.xml"
    profile.write_text("<profiles/>")
    config.write_text(
        "/**: {ros__parameters: {autostart: true}}\n"
        "/**/dare_node: {ros__parameters: {model: gone, queue_depth: 7}}\n"
        "/**/caddian_node: {ros__parameters: {confirm: true}}\n"
    )
    environment = [
        "env",
        *(f"--unset={each}" for each in PROFILE_VARIABLES),
        f"{variable}={profile}",
    ]
    arguments = [
        f"config:={config}",
        f"namespace:={ros.namespace}",
        "model:=default",
        "confirm:=false",
    ]
    launch = ros.run([*environment, *LAUNCH, "auv.launch.xml", *arguments])
    values = [
        parameter_value_to_python(value)
        for node, names in (("dare_node", ["model", "queue_depth"]), ("caddian_node", ["confirm"]))
        for value in ros.call(GetParameters, f"{node}/get_parameters", names=names).values
    ]
    assert values == ["default", 7, False]
    child = run("pgrep", "-P", launch.popen.pid).stdout.split()[0]
    given = Path(f"/proc/{child}/environ").read_text().split("\0")
    assert {f"{each}={profile}" for each in PROFILE_VARIABLES} <= set(given)
    assert launch.stop() == 0


@pytest.mark.parametrize("argument", ["config", "offsets"])
def test_a_missing_file_stops_the_launch(ros, argument):
    launch = ros.run([*LAUNCH, "nao.launch.xml", f"{argument}:=missing.yaml"])
    ros.wait(lambda: launch.has_ended)
    assert launch.popen.returncode != 0
    assert f"{argument}:=missing.yaml is not a file" in launch.output
