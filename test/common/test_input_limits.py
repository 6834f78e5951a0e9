"""Both commands keep to the documented size limits, under a cap on memory and CPU time."""

import json

import cv2
import numpy as np
from support import png_claiming, run

from onboard_common.images.file_tree import MAX_FILE_BYTES
from onboard_common.images.frames import MAX_PIXELS, MAX_SIDE

CAPS = ("prlimit", f"--data={2**30}", "--cpu=120", "env", "OPENBLAS_NUM_THREADS=1")
LARGEST = ((4096, MAX_PIXELS // 4096), (MAX_SIDE, 2), (2, MAX_SIDE), (2, 2))


def write_pictures(folder):
    for width, height in (*LARGEST, (4097, 4096)):
        picture = np.full((height, width, 3), (40, 130, 50), np.uint8)
        cv2.imwrite(str(folder / f"{width}x{height}_left.jpg"), picture)
    (folder / "bomb_left.png").write_bytes(png_claiming(60_000, 60_000))
    for path in list(folder.iterdir()):
        path.with_name(path.name.replace("left", "right")).symlink_to(path)
    with (folder / "huge.png").open("wb") as file:
        file.truncate(8 * MAX_FILE_BYTES)


def test_the_detector_takes_the_largest_images_and_refuses_larger(tmp_path):
    write_pictures(tmp_path)
    done = run(*CAPS, "nao-detector", "detect", tmp_path, "--jsonl")
    assert [json.loads(line)["robots"] for line in done.stdout.splitlines()] == [[]] * 8
    assert (done.stderr.count("past the limit"), done.stderr.count("larger than 256 MB")) == (4, 1)


def test_the_classifier_takes_the_largest_pairs_and_refuses_larger(tmp_path):
    write_pictures(tmp_path)
    done = run(*CAPS, "dare", "classify", tmp_path, "--jsonl")
    assert len(done.stdout.splitlines()) == len(LARGEST)
    assert (done.stderr.count("past the limit"), done.stderr.count("larger than 256 MB")) == (2, 1)
