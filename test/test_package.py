"""Check the launch files, the configuration and the nodes' pages against the real nodes.

The demo and the soak benchmark also run here, since they start every node.
"""

import re
import shutil
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import cv2
import pytest
import yaml
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python
from support import run, textured_pair, write_stereo_bag

from onboard_common.nodes.bag_player import PlayerSettings
from scripts.harness import LARGE_IMAGE_PROFILE, PROFILE_VARIABLES, private_ros

ROOT = Path(__file__).parents[1]
LAUNCH_FILES = sorted((ROOT / "launch").glob("*.launch.xml"))
NODES = ("nao_detector_node", "dare_node", "caddian_node", "nao_field_node")
BUILT_IN_PARAMETERS = ("use_sim_time", "start_type_description_service")


def read_topics(ros, node):
    """Return the topics that a node reads or writes, without those that every ROS node has."""
    subscribed = ros.node.get_subscriber_names_and_types_by_node(node, ros.namespace)
    published = ros.node.get_publisher_names_and_types_by_node(node, ros.namespace)
    topics = {topic.removeprefix(f"{ros.namespace}/") for topic, _ in subscribed + published}
    return topics - {"/rosout", "/parameter_events", f"{node}/transition_event"}


def read_interface(ros, node):
    """Ask a running node for its topics, and for its parameters' values and descriptors."""
    listed = ros.call(ListParameters, f"{node}/list_parameters").result.names
    names = [name for name in listed if name not in BUILT_IN_PARAMETERS]
    values = ros.call(GetParameters, f"{node}/get_parameters", names=names).values
    described = ros.call(DescribeParameters, f"{node}/describe_parameters", names=names)
    return {
        "topics": read_topics(ros, node),
        "values": dict(zip(names, map(parameter_value_to_python, values), strict=True)),
        "descriptors": described.descriptors,
    }


@pytest.fixture(scope="module")
def interfaces(shape_model):
    """The result of `read_interface` for each node, by its name."""
    found = {}
    with private_ros() as ros:
        started = {
            name: ros.start(name, **({"model": shape_model} if name == "dare_node" else {}))
            for name in NODES
        }
        for name, process in started.items():
            ros.wait(lambda process=process: "active" in process.output)
            found[name] = read_interface(ros, name)
    return found


@pytest.mark.parametrize("path", LAUNCH_FILES, ids=lambda path: path.name)
def test_a_launch_file_names_only_what_exists(path, interfaces):
    launch, text = ElementTree.parse(path), path.read_text()
    assert set(re.findall(r"\$\(var (\w+)\)", text)) == {
        each.get("name") for each in launch.findall("arg") + launch.findall("let")
    }
    assert all((ROOT / name).is_file() for name in re.findall(r'onboard_vision\)/([^")]+)', text))
    if "/auv.launch.xml" not in text:
        assert (
            tuple(each.get("name") for each in launch.findall("set_env")[:2]) == PROFILE_VARIABLES
        )
        assert LARGE_IMAGE_PROFILE.name in launch.find("set_env").get("value")
        assert "shutdown_on_exit.py" in text
    for node in launch.iter("node"):
        assert shutil.which(node.get("exec"))
        real = interfaces.get(
            node.get("exec"), {"values": PlayerSettings.model_fields, "topics": set()}
        )
        names = {each.get("name").removeprefix("launch.") for each in node.findall("param[@name]")}
        assert names <= set(real["values"])
        assert {each.get("from") for each in node.findall("remap")} <= real["topics"]


def test_the_configuration_sets_only_real_parameters(interfaces):
    for path in (ROOT / "config").glob("*.yaml"):
        for pattern, section in yaml.safe_load(path.read_text()).items():
            values = interfaces[pattern.removeprefix("/**/")]["values"]
            assert all(
                type(values[name]) is type(value)
                for name, value in section["ros__parameters"].items()
            )


@pytest.mark.parametrize("name", NODES)
def test_a_nodes_page_lists_its_topics_and_default_parameters(name, interfaces):
    page, node = (ROOT / "docs" / f"{name}.md").read_text(), interfaces[name]
    listed = dict(
        re.findall(
            r"^\| `(\w+)` \| `(.*?)` \|",
            page.partition("## Parameters")[2].partition("\n## ")[0],
            re.M,
        )
    )
    assert {key: yaml.safe_load(text) for key, text in listed.items()} == node["values"] | (
        {"model": ""} if name == "dare_node" else {}
    )
    assert all(f"| `{topic}` |" in page for topic in node["topics"])


@pytest.mark.parametrize("name", NODES)
def test_every_parameter_is_described_and_every_number_is_bounded(name, interfaces):
    node = interfaces[name]
    for parameter in node["descriptors"]:
        is_number = not isinstance(node["values"][parameter.name], str | bool | list)
        assert parameter.description
        assert parameter.integer_range or parameter.floating_point_range or not is_number


def test_the_soak_benchmark_runs_every_node(shape_model, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    dive = write_stereo_bag(tmp_path / "dive", [textured_pair()] * 2)
    options = ("--seconds", 10, "--rate", 5, "--dive", dive, "--dare-model", shape_model)
    table = run("python", "-m", "benchmarks.soak", *options).stdout
    for name in (*NODES, "examples.follower"):
        assert re.search(rf"\| {name} +\| [1-9]\d* of .*\| 0 +\|", table)
    assert "5 broken frames" in table


def test_the_demo(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    printed = run(
        "python", "-m", "scripts.demo", "--output", tmp_path, "--rate", 5, "--speed", 2
    ).stdout
    assert re.search(r"robots .*: #\d+ \(\d\.\d, .*#\d+ .*#\d+ ", printed)
    assert re.search(r"cmd_vel +0\.[1-9] m/s", printed)
    assert "diver/command  id 1: up 2, photo" in printed
    assert re.search(r"goal_path .* z -3.0", printed)
    # A second diver crosses after 10 s, and the follower waits while it cannot tell them apart.
    assert re.search(r" 8 s  2\.\d m away", printed)
    assert min(map(float, re.findall(r"(\S+) m away", printed))) > 2
    for name in ("match", "dive", "swim"):
        video = cv2.VideoCapture(str(next(tmp_path.glob(f"*/{name}.mp4"))))
        assert video.get(cv2.CAP_PROP_FRAME_COUNT) > 10


def test_the_nodes_and_commands_start_without_the_heavy_libraries():
    program = (
        "import sys, dare_ros.cli.main, dare_ros.nodes.caddian_node, dare_ros.nodes.dare_node;"
        "import nao_detector_ros.cli.main, nao_detector_ros.nodes.detector_node;"
        "from nao_detector_ros.detection.detector import Detector;"
        "Detector('default'), Detector('fast'); print(*sys.modules)"
    )
    loaded = set(run("python", "-c", program).stdout.split())
    assert "onnxruntime" in loaded
    assert not loaded & {"numba", "scipy", "sklearn", "torch"}
