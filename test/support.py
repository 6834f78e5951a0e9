"""Commands as real processes, and small drawn data sets."""

import array
import csv
import json
import struct
import subprocess
import zlib
from contextlib import closing

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from forked_commands import is_training, run_forked
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image

from onboard_common.bags.writer import BagWriter, bgr_to_yuyv, make_image
from onboard_common.images.recording import save_picture

SHAPES = ("none", "start_comm", "boat", "end_comm")


def run(*command, stdin=None, status=0):
    words = list(map(str, command))
    if is_training(words):
        done = run_forked(words, timeout=600)
    else:
        done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def json_lines(*command, stdin=None):
    return [json.loads(line) for line in run(*command, stdin=stdin).stdout.splitlines()]


def refusal(*command):
    """The line that a failing command ends with."""
    line = run(*command, status=1).stderr.strip().splitlines()[-1]
    assert line.startswith("error: ")
    return line


def ros_image(pixels, encoding="bgr8", seconds=1.0):
    height, width = pixels.shape[:2]
    data = array.array("B", pixels.tobytes())
    image = Image(
        height=height, width=width, encoding=encoding, step=len(data) // height, data=data
    )
    image.header.frame_id = "eye"
    image.header.stamp.sec, image.header.stamp.nanosec = divmod(round(seconds * 1e9), 10**9)
    return image


def encodings_of(picture):
    """One BGR picture's pixels in each encoding."""

    def mosaic(order):
        plane = np.empty(picture.shape[:2], np.uint8)
        for (row, column), colour in zip(np.ndindex(2, 2), order, strict=True):
            plane[row::2, column::2] = picture[row::2, column::2, "bgr".index(colour)]
        return plane

    yuyv = bgr_to_yuyv(picture)
    return {
        "bgr8": picture,
        "8UC3": picture,
        "rgb8": picture[..., ::-1],
        "bgra8": cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA),
        "rgba8": cv2.cvtColor(picture, cv2.COLOR_BGR2RGBA),
        "rgb16": picture[..., ::-1].astype("<u2") << 8,
        "bayer_rggb16": mosaic("rggb").astype("<u2") << 8,
        "yuv422_yuy2": yuyv,
        "yuyv": yuyv,
        "yuv422": yuyv[..., ::-1],
        "uyvy": yuyv[..., ::-1],
    } | {f"bayer_{order}8": mosaic(order) for order in ("rggb", "bggr", "gbrg", "grbg")}


def png_claiming(width, height):
    png = bytearray(cv2.imencode(".png", np.zeros((8, 8, 3), np.uint8))[1].tobytes())
    png[16:24] = struct.pack(">II", width, height)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return bytes(png)


class Diagnostics:
    """What one node says on /diagnostics."""

    def __init__(self, ros, node):
        self._ros, self._name = ros, f"{ros.namespace}/{node}"
        self._reports = ros.listen(DiagnosticArray, "/diagnostics")

    def wait(self, done, meanwhile=lambda: None):
        """The first status from now on for which `done(status, values)` holds, with its values."""
        self._reports.clear()
        found = []

        def look():
            meanwhile()
            while self._reports and not found:
                (status,) = self._reports.pop(0).status
                values = {pair.key: pair.value for pair in status.values}
                if status.name == self._name and done(status, values):
                    found.append((status, values))
            return found

        self._ros.wait(look)
        return found[0]

    def says(self, words, meanwhile=lambda: None):
        return self.wait(lambda status, _: words in status.message, meanwhile)


def set_parameters(ros, node, **changes):
    parameters = [
        Parameter(name, value=value).to_parameter_msg() for name, value in changes.items()
    ]
    return ros.call(SetParameters, f"{node}/set_parameters", parameters=parameters).results


def change_state(ros, node, *transitions):
    """Whether each of the named transitions succeeded."""
    return all(
        ros.call(
            ChangeState, f"{node}/change_state", transition=Transition(label=transition)
        ).success
        for transition in transitions
    )


def draw_pair(label, random):
    scene = (random.uniform(40, 110, 3) + random.normal(0, 6, (64, 72, 3))).astype(np.uint8)
    x, y = random.integers(28, 42), random.integers(24, 40)
    if label == "start_comm":
        cv2.circle(scene, (x, y), 16, (255, 255, 255), 4)
    elif label == "boat":
        cv2.rectangle(scene, (x - 16, y - 14), (x + 16, y + 14), (30, 30, 250), -1)
    elif label == "end_comm":
        cv2.drawMarker(scene, (x, y), (0, 0, 0), cv2.MARKER_TILTED_CROSS, 36, 5)
    return scene[:, :64].copy(), scene[:, 8:].copy()


def textured_pair(seed=0, size=(320, 240), disparity=24):
    """A mottled wall, as a stereo camera sees it."""
    width, height = size
    patches = np.random.default_rng(seed).integers(0, 256, (40, 56, 3), np.uint8)
    scene = cv2.resize(patches, (width + disparity, height))
    return scene[:, :width].copy(), scene[:, disparity:].copy()


def save_pair(stem, pair):
    for side, picture in zip(("left", "right"), pair, strict=True):
        save_picture(stem.with_name(f"{stem.name}_{side}.jpg"), picture)


def write_class_folders(root, clips, frames, seed=0, labels=SHAPES):
    random = np.random.default_rng(seed)
    for label in labels:
        for clip, frame in np.ndindex(clips, frames):
            save_pair(root / label / f"clip{clip}" / f"{frame}", draw_pair(label, random))
    return root


def write_caddy_tree(root):
    """Two scenarios of 3 signs x 2 runs x 3 frames and 6 null frames, with the release's traps."""
    release, random = root / "CADDY_gestures_complete_v2_release", np.random.default_rng(0)
    release.mkdir()
    start = ["index", "scenario", "stereo left", "stereo right"]
    tables = {
        "positives": (
            [*start, "label name", "label id", "roi left", "roi right", "synthetic"],
            SHAPES[1:] * 2,
        ),
        "negatives": (
            [*start, "selected img", "label name", "label id", "roi params", "synthetic"],
            ["true_neg"] * 2,
        ),
    }
    for kind, (columns, runs) in tables.items():
        with (release / f"CADDY_gestures_all_true_{kind}_release_v2.csv").open(
            "w", newline=""
        ) as file:
            table = csv.DictWriter(file, columns, extrasaction="ignore")
            table.writeheader()
            for scenario in ("biograd-A", "genova-A"):
                for frame, label in enumerate(np.repeat(runs, 3)):
                    stem = f"{scenario}/true_{kind}/raw/{scenario}_{frame:05d}"
                    save_pair(release / stem, draw_pair(label, random))
                    for synthetic, name in enumerate((stem, stem.replace("raw", "blurred"))):
                        paths = {
                            f"stereo {side}": f"/{name}_{side}.jpg" for side in ("left", "right")
                        }
                        rest = {"label name": label, "roi left": "[1,2,3,4;5,6,7,8]"}
                        table.writerow(
                            {"scenario": scenario, "synthetic": synthetic} | paths | rest
                        )
    return root


def write_stereo_bag(path, pairs, rate=10):
    with closing(BagWriter(path)) as bag:
        for index, pair in enumerate(pairs):
            stamp = 1_700_000_000 * 10**9 + index * 10**9 // rate
            for side, picture, skew in zip(("left", "right"), pair, (0, 2_000_000), strict=True):
                bag.write(
                    f"/stereo/{side}/image", make_image(picture, "bgr8", stamp + skew), stamp + skew
                )
    return path


def write_drawn_robots(root, count):
    """A YOLO export of white blocks on green, as Roboflow lays it out."""
    random = np.random.default_rng(0)
    for split, frames in (("train", count), ("valid", 6)):
        (root / split / "labels").mkdir(parents=True)
        for index in range(frames):
            picture = np.full((240, 320, 3), (40, 140, 50), np.uint8)
            x, y = random.integers(20, 250), random.integers(10, 90)
            picture[y : y + 90, x : x + 44] = 235
            picture[y + 20 : y + 45, x + 6 : x + 38] = (40, 40, 200)
            cv2.circle(picture, (random.integers(20, 300), 215), 12, (20, 20, 20), -1)
            save_picture(root / split / "images" / f"f{index:04d}.png", picture)
            label = f"1 {(x + 22) / 320} {(y + 45) / 240} {44 / 320} {90 / 240}\n"
            (root / split / "labels" / f"f{index:04d}.txt").write_text(label)
    (root / "data.yaml").write_text("names: [ball, robot]\n")
    return root
