"""Run every shipped model on an emulated CPU, and compare the results with this machine's.

By default the emulated CPU is an x86-64 with SSE4.2 and no AVX, like the NAO V6's Atom. For
another CPU, give the command that starts its Python as the arguments, such as
`env PYTHONPATH=... qemu-aarch64-static .../python -S`.
"""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import dare_ros
import nao_detector_ros
from dare_ros.observer import DiverObserver
from dare_ros.signs.classifier import Classifier
from nao_detector_ros.detection.detector import Detector
from onboard_common.images.frames import Frame, read_image
from onboard_common.images.scaling import resample

# -S skips the .pth files, one of which may start Python again outside the emulator.
NO_AVX = ("qemu-x86_64-static", "-cpu", "Nehalem", sys.executable, "-S")
DOCS = Path(__file__).parents[1] / "docs"
SIZE = (640, 480)  # pixels
# CPUs round 8-bit arithmetic differently, so the results may differ by this much.
MAX_SHIFT = 0.05  # as a share of the box's longer side
MAX_SCORE_CHANGE = 0.1

Found = list[dict[str, Any]]  # the label, box and score of each detection


def shipped_models(package: Any) -> list[Path]:
    """Return the folders of the models that come with a pipeline."""
    models = Path(package.__file__).parent / "models"
    return sorted(each.parent for each in models.glob("*/manifest.json"))


def sample_frames(name: str) -> list[Frame]:
    """Return a picture from the manual, and its mirror image."""
    picture = resample(read_image(DOCS / name).bgr(), SIZE)
    return [Frame(picture), Frame(np.ascontiguousarray(picture[:, ::-1]))]


def find_divers(model: Path) -> Found:
    """Return the divers and the signing hands that a diver model finds in the sample frames."""
    observer, found = DiverObserver(Classifier(model)), []
    for frame in sample_frames("rendered_dive.jpg"):
        seen = observer.observe(frame, None)
        for diver in seen.divers or ():
            found.append({"label": "diver", "box": diver.box, "score": diver.score})
        # The reader may crop a hand again, and noise of half a grey level can tip that choice. So
        # the sign's label is compared together with the detector's box and score.
        if seen.action.hand:
            hand = seen.raised[0]
            found.append({"label": seen.action.label, "box": hand.box, "score": hand.score})
    return found


def find_robots(model: Path) -> Found:
    """Return the objects that a NAO model finds in the sample frames."""
    detector = Detector(str(model))
    return [
        {"label": label, "box": box, "score": score}
        for each in map(detector.detect, sample_frames("rendered_match.jpg"))
        for label, box, score in zip(
            each.class_id.tolist(), each.xyxy.tolist(), each.score.tolist(), strict=True
        )
    ]


def run_models() -> dict[str, Found]:
    """Return the detections of every shipped model, by the model's name."""
    divers = {f"dare {model.name}": find_divers(model) for model in shipped_models(dare_ros)}
    robots = {f"nao {model.name}": find_robots(model) for model in shipped_models(nao_detector_ros)}
    return divers | robots


def run_models_emulated(python: Sequence[str]) -> dict[str, Found]:
    """Return the result of `run_models` from the Python that the command `python` starts."""
    # OPENBLAS_CORETYPE would make NumPy use this machine's instructions on the emulated CPU.
    environment = {name: value for name, value in os.environ.items() if name != "OPENBLAS_CORETYPE"}
    environment |= {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    printed = subprocess.check_output([*python, __file__, "--print"], env=environment)
    return dict(json.loads(printed))


def is_same(first: dict[str, Any], second: dict[str, Any]) -> bool:
    """Return whether two detections have the same label, and nearly the same box and score."""
    x0, y0, x1, y1 = first["box"]
    shift = abs(np.subtract(first["box"], second["box"])).max() / max(x1 - x0, y1 - y0)
    is_alike = shift <= MAX_SHIFT and abs(first["score"] - second["score"]) <= MAX_SCORE_CHANGE
    return bool(is_alike and first["label"] == second["label"])


def main() -> None:
    if sys.argv[1:] == ["--print"]:
        print(json.dumps(run_models()))
        return
    if not sys.argv[1:]:
        # The native run then compiles numba's loops for both, which takes a minute when emulated.
        os.environ |= {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": ""}
    natives = run_models()
    emulated = run_models_emulated(sys.argv[1:] or NO_AVX)
    for model, native in natives.items():
        other = emulated[model]
        is_matched = all(any(is_same(each, twin) for twin in other) for each in native)
        if not (native and is_matched and len(native) == len(other)):
            sys.exit(f"FAILED {model}\nnative: {native}\nemulated: {other}")
        print(f"{model}: the same {len(native)} detections on the emulated CPU")


if __name__ == "__main__":
    main()
