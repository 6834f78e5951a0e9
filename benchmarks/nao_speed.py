"""Time the NAO models against two other teams' detectors, in one run on one thread.

    python -m benchmarks.nao_speed FRAMES --hulks FILE --jetnet FILE [--sse]

FRAMES is a folder of pictures. Each is scaled to 640x480 BGR, and the CPU time from that frame to
its boxes is measured.

`--sse` repeats the run with ONNX Runtime, OpenCV and NumPy held to the SSE instructions, which are
all that a NAO's Atom has. The libraries then choose the code that they would choose on the robot.
The cores and caches are still this machine's, so only the ratios carry over, and only roughly.
It needs Linux on x86-64.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from benchmarks.nao_peers import HulksYolo, JetNet
from nao_detector_ros.detection.detector import Detector
from onboard_common.images.frames import Frame, find_images, read_image
from onboard_common.tables import markdown_table

FRAME_SIZE = (640, 480)
PASSES = 5
FRAMES_A_TURN = 20  # the detectors take turns, so that a busy machine slows them alike
EVERYTHING = "default with markings"
RATIOS = (("default", "HULKs' YOLO"), (EVERYTHING, "HULKs' YOLO"), ("fast", "JET-Net"))

# ONNX Runtime has no setting for its instruction set. It uses AVX only if the instruction XGETBV
# says that the operating system allows it, so a copy of the library is made to read "no".
ASK_FOR_AVX = bytes.fromhex("31c9 0f01d0")  # xor ecx, ecx; xgetbv
ANSWER_NO = bytes.fromhex("31c0 99 90 90")  # xor eax, eax; cdq; nop; nop


def time_detectors(
    detectors: dict[str, Callable[[Frame], object]], frames: list[Frame]
) -> dict[str, tuple[float, float]]:
    """Return the median and the 99th percentile of each detector's CPU time, in milliseconds."""
    times: dict[str, list[float]] = {name: [] for name in detectors}
    for first in list(range(0, len(frames), FRAMES_A_TURN)) * PASSES:
        for name, detect in detectors.items():
            for frame in frames[first : first + FRAMES_A_TURN]:
                started = time.thread_time()
                detect(frame)
                times[name].append(1e3 * (time.thread_time() - started))
    return {
        name: (float(np.median(ms)), float(np.percentile(ms, 99))) for name, ms in times.items()
    }


def copy_runtime_without_avx(folder: Path) -> None:
    """Copy the `onnxruntime` package into `folder`, changed so that it finds no AVX."""
    package = Path(onnxruntime.__file__).parent
    copy = shutil.copytree(
        package, folder / package.name, ignore=shutil.ignore_patterns("lib*.so.*")
    )
    libraries = list(copy.glob("capi/onnxruntime_pybind11_state*.so"))
    if not libraries or ASK_FOR_AVX not in (code := libraries[0].read_bytes()):
        sys.exit("--sse: this build of ONNX Runtime does not ask for AVX in the expected way")
    libraries[0].write_bytes(code.replace(ASK_FOR_AVX, ANSWER_NO))


def run_with_sse_only(arguments: list[str]) -> None:
    """Run this benchmark again, in a process whose libraries use nothing newer than SSE."""
    umath = (
        sys.modules.get("numpy._core._multiarray_umath")
        or sys.modules["numpy.core._multiarray_umath"]
    )
    newer = [name for name in umath.__cpu_dispatch__ if not name.startswith(("SS", "POPCNT"))]
    with tempfile.TemporaryDirectory() as folder:
        copy_runtime_without_avx(Path(folder))
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([folder, *sys.path]),
            "OPENCV_CPU_DISABLE": "AVX,FP16,AVX2,FMA3,AVX512F,AVX512-SKX",
            "OPENCV_IPP": "sse42",
            "NPY_DISABLE_CPU_FEATURES": " ".join(newer),
        }
        command = [sys.executable, "-m", "benchmarks.nao_speed", *arguments]
        subprocess.run(command, env=environment, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("frames", type=Path, metavar="FRAMES")
    parser.add_argument("--hulks", type=Path, help="HULKs' yolov8n-mobilenet-160-224-7.onnx")
    parser.add_argument("--jetnet", type=Path, help="B-Human's players_deeptector.onnx")
    parser.add_argument("--sse", action="store_true", help="also run without AVX")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    paths = find_images(options.frames)
    frames = [Frame(cv2.resize(read_image(path).bgr(), FRAME_SIZE)) for path in paths]
    detectors: dict[str, Callable[[Frame], object]] = {
        name: Detector(name).detect for name in ("default", "fast", "scanlines")
    }
    detectors[EVERYTHING] = Detector("default").find
    if options.hulks:
        hulks = HulksYolo(options.hulks)
        detectors["HULKs' YOLO"] = partial(hulks.detect, min_score=hulks.THRESHOLD)
    if options.jetnet:
        jetnet = JetNet(options.jetnet)
        detectors["JET-Net"] = partial(jetnet.detect, min_score=jetnet.THRESHOLD)
    times = time_detectors(detectors, frames)
    rows = [[name, f"{median:.3f}", f"{p99:.3f}"] for name, (median, p99) in times.items()]
    print(markdown_table(["Detector", "Median ms", "p99 ms"], rows))
    for ours, peer in RATIOS:
        if peer in times:
            print(f"{ours} is {times[peer][0] / times[ours][0]:.2f} times as fast as {peer}")
    if options.sse:
        print("\nWith SSE only:", flush=True)
        run_with_sse_only([word for word in sys.argv[1:] if word != "--sse"])


if __name__ == "__main__":
    main()
