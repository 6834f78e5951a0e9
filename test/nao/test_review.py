from pathlib import Path

from pages import lanes, pictures
from rosbags.highlevel import AnyReader
from support import json_lines, run

from nao_detector_ros.simulation.match import Match
from onboard_common.bags.writer import BagWriter, make_image


def test_a_match_and_its_results_give_the_same_timeline_and_overlays(tmp_path):
    match = Match()
    with BagWriter(tmp_path / "match.mcap") as bag:
        for index in range(5):
            stamp = 10**9 + index * 10**8
            bag.write("/image", make_image(match.picture(index / 10, "top"), "bgr8", stamp), stamp)
    page, results = tmp_path / "match.html", tmp_path / "robots.mcap"
    outputs = ("--jsonl", "--report", page, "--results", results)
    lines = json_lines("nao-detector", "detect", tmp_path / "match.mcap", *outputs)
    ids = {f"#{robot['track_id']}" for line in lines for robot in line["robots"]}
    assert {title.split()[0] for title in lanes(page)["Robots"]} == ids != set()
    assert len(pictures(page)) == sum(map(len, lanes(page).values()))
    run("nao-detector", "detect", results, "--report", tmp_path / "again.html")
    assert lanes(tmp_path / "again.html") == lanes(page)
    with AnyReader([results]) as reader:
        messages = reader.messages(reader.topics["/robot_overlay"].connections)
        overlays = [reader.deserialize(data, each.msgtype) for each, _, data in messages]
    for overlay, line in zip(overlays, lines, strict=True):
        corners = [[each.points[0].x, each.points[0].y] for each in overlay.points]
        assert corners == [
            each["box"][:2] for each in line["robots"] + line["balls"] + line["goal_posts"]
        ]


def test_a_released_bag_of_results_opens(tmp_path):
    bag = Path(__file__).parents[1] / "common" / "bags_0.1.0" / "match.mcap"
    run("nao-detector", "detect", bag, "--report", tmp_path / "match.html")
    assert lanes(tmp_path / "match.html")["Robots"]
