"""`make demo`: both pipelines as real nodes, with what they publish."""

import argparse
from pathlib import Path

from onboard_vision.msg import DiverAction, DiverCommand, DiverOrder, DiverStatus, RobotBoxArray
from rclpy.qos import DurabilityPolicy, QoSProfile

from examples.harness import Harness, private_ros, scripted_actions, write_camera_bag
from onboard_common.arrays import Array
from onboard_common.bags import stamp_of
from onboard_common.drawing import AMBER, contact_sheet, draw_box
from onboard_common.frames import find_images, read_image
from onboard_common.recording import save_picture

SENTENCE = "start_comm up two num_delimiter start_comm photo end_comm"
FRAMES, RATE = 24, 8
ACTION_NAMES = {
    getattr(DiverOrder, name): name
    for name in ["UP", "DOWN", "BACKWARDS", "MOSAIC", "PHOTO", "CARRY", "BOAT", "HERE"]
}


def find_robots(ros: Harness, pictures: list[Path], output: Path) -> None:
    print(f"\nnao_detector_node, on a bag of {len(pictures)} frames:")
    write_camera_bag(pictures, ros.scratch / "bag", RATE)
    heard = ros.listen(RobotBoxArray, "robot_boxes")
    ros.start("nao_detector_node", queue_depth=FRAMES)
    ros.wait(lambda: ros.node.count_publishers(f"{ros.namespace}/robot_boxes"))
    ros.start("bag_player", bag=ros.scratch / "bag", feed="camera", wait=120)
    tiles: list[tuple[Array, str]] = []
    while len(tiles) < len(pictures):
        ros.wait(lambda: heard)
        message = heard.pop(0)
        path = pictures[round((stamp_of(message) / 1e9 - 1) * RATE)]
        picture, words = read_image(path).bgr().copy(), []
        for robot in message.robots:
            box = [round(side) for side in (robot.x_min, robot.y_min, robot.x_max, robot.y_max)]
            draw_box(picture, box, AMBER, f"{robot.score:.2f}")
            words.append(f"{box} {robot.score:.2f}")
        print(f"  robot_boxes    {path.name}: {', '.join(words) or 'no robots'}")
        tiles.append((picture, path.name))
    save_picture(output / "robots.png", contact_sheet(tiles))
    print(f"  The boxes are drawn in {output / 'robots.png'}")


def read_diver(ros: Harness) -> None:
    print(f"\ncaddian_node, on scripted DiverActions that sign '{SENTENCE}':")
    latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    ros.node.create_subscription(
        DiverStatus,
        "diver/status",
        lambda status: print(f"  diver/status   {status.text}"),
        latched,
    )
    commands = ros.listen(DiverCommand, "diver/command")
    ros.start("caddian_node")
    publisher = ros.advertise(DiverAction, "diver/action")
    for action in scripted_actions(SENTENCE):
        publisher.publish(action)
        ros.spin(0.02)
    ros.wait(lambda: commands)
    orders = (
        " ".join([ACTION_NAMES[order.action], *map(str, order.numbers)])
        for order in commands[0].orders
    )
    print(f"  diver/command  id {commands[0].id}: {', '.join(orders)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=Path, required=True, help="a folder of NAO camera frames")
    parser.add_argument("--output", type=Path, required=True, help="where the picture goes")
    arguments = parser.parse_args()
    pictures = find_images(arguments.frames)
    with private_ros() as ros:
        if pictures:
            find_robots(
                ros, pictures[:: max(len(pictures) // FRAMES, 1)][:FRAMES], arguments.output
            )
        else:
            print(
                f"No frames in {arguments.frames}: to see robot boxes, run `make demo "
                "FRAMES=FOLDER`."
            )
        read_diver(ros)


if __name__ == "__main__":
    main()
