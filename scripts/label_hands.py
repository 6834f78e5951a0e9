"""Prepare what `dare rebuild-scuba` takes from MediaPipe: a network's weights, and hand joints.

MediaPipe needs an older protobuf than the project does, so run this script in an environment of its
own, with `pip install mediapipe==0.10.21`. It writes two files into the output folder:

- `landmarks.npz` holds the convolutions of MediaPipe's small hand landmark network, in order.
- `hands.json` lists the photos in which MediaPipe finds a hand, with the 21 joints of the highest
  hand, and whether it is a right one. A joint is (x, y, z) in pixels, and z grows away from the
  camera.
"""

import argparse
import importlib
import json
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
NETWORK = "modules/hand_landmark/hand_landmark_lite.tflite"
PADDING = 0.4  # of a close-up's side; MediaPipe misses a hand that fills the picture
CLOSE_UP_SIDE = 160  # pixels


def convolution_weights() -> list[Array]:
    """Return the weights and then the biases of each convolution, in PyTorch's layout."""
    schema = importlib.import_module("mediapipe.tasks.metadata.schema_py_generated")
    model = schema.Model.GetRootAs((files("mediapipe") / NETWORK).read_bytes())
    graph, kinds = model.Subgraphs(0), schema.BuiltinOperator
    axes = {kinds.CONV_2D: (0, 3, 1, 2), kinds.DEPTHWISE_CONV_2D: (3, 0, 1, 2)}
    constants, arrays = {}, []
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        kind = model.OperatorCodes(operator.OpcodeIndex()).DeprecatedBuiltinCode()
        if kind == kinds.DEQUANTIZE:  # the file stores its weights in 16 bits
            tensor = graph.Tensors(operator.Inputs(0))
            values = model.Buffers(tensor.Buffer()).DataAsNumpy().view(np.float16)
            constants[operator.Outputs(0)] = values.reshape(tensor.ShapeAsNumpy())
        elif kind in axes:
            weights, biases = constants[operator.Inputs(1)], constants[operator.Inputs(2)]
            arrays += [weights.transpose(axes[kind]), biases]
    return arrays


def highest_hand(model: Any, picture: Array) -> dict[str, object] | None:
    """Return the joints and the side of the highest hand in a BGR picture, if it has a hand."""
    pad = round(PADDING * len(picture)) if len(picture) < CLOSE_UP_SIDE else 0
    padded = cv2.copyMakeBorder(picture, pad, pad, pad, pad, cv2.BORDER_REPLICATE)
    height, width = padded.shape[:2]
    found = model.process(padded[..., ::-1].copy())
    if not found.multi_hand_landmarks:
        return None
    hands = [[(p.x, p.y, p.z) for p in hand.landmark] for hand in found.multi_hand_landmarks]
    joints = np.array(hands) * (width, height, width) - (pad, pad, 0)
    highest = joints[..., 1].mean(1).argmin()
    # MediaPipe names the sides as they are in a mirror.
    is_right = found.multi_handedness[highest].classification[0].label == "Left"
    return {"joints": joints[highest].round(1).tolist(), "is_right": is_right}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--digits", type=Path, required=True, help="hand_digits/train")
    parser.add_argument("--scenes", type=Path, required=True, help="dataset/photos/hand")
    parser.add_argument("--webcam", type=Path, required=True, help="multi-hand-gesture-dataset")
    given = parser.parse_args()
    given.output.mkdir(parents=True)
    np.savez(given.output / "landmarks.npz", *convolution_weights())

    model = importlib.import_module("mediapipe.python.solutions.hands").Hands(True)
    hands = []
    # The scenes are frames of videos, so every third one is enough.
    for source, step in (("digits", 1), ("scenes", 3), ("webcam", 1)):
        for path in sorted(getattr(given, source).resolve().rglob("*.[jJ][pP][gG]"))[::step]:
            name = path.name.split(".")[0] if source == "webcam" else path.parent.name
            if hand := highest_hand(model, np.asarray(cv2.imread(str(path)))):
                hands.append({"path": str(path), "class": f"{source}/{name}", **hand})
    (given.output / "hands.json").write_text(json.dumps(hands), "utf-8")


if __name__ == "__main__":
    main()
