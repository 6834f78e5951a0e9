"""Write labelled frames in the formats that CVAT and Label Studio import."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from xml.etree import ElementTree

from onboard_common.detection.detections import Detections
from onboard_common.geometry.camera import Size

# CVAT expects a COCO data set's pictures and labels at these paths. "default" names the subset.
PICTURE_FOLDER = PurePosixPath("images/default")
COCO_FILE = PurePosixPath("annotations/instances_default.json")

LABEL_STUDIO_TASKS = PurePosixPath("label_studio/tasks.json")
LABEL_STUDIO_CONFIG = PurePosixPath("label_studio/config.xml")
_LOCAL_FILES_URL = "/data/local-files/?d="  # followed by a path below Label Studio's document root
_IMAGE_TAG = "image"  # the tasks refer to the two tags of the configuration by these names
_BOXES_TAG = "label"

_DECIMALS = 2


class DraftFrame(NamedTuple):
    """One picked frame and its labels."""

    file_name: str  # within PICTURE_FOLDER
    source: str  # the frame's time in the recording, or its original file name
    size: Size
    detections: Detections

    def boxes(self) -> Iterator[tuple[int, list[float]]]:
        """Yield each label's class id, and its left, top, width and height in pixels."""
        corners = self.detections.xyxy.astype(float).clip(0, self.size * 2).round(_DECIMALS)
        for class_id, box in zip(self.detections.class_id.tolist(), corners.tolist(), strict=True):
            left, top, right, bottom = box
            if right > left and bottom > top:
                sides = round(right - left, _DECIMALS), round(bottom - top, _DECIMALS)
                yield class_id, [left, top, *sides]


def coco_dataset(frames: Sequence[DraftFrame], labels: Sequence[str]) -> dict[str, Any]:
    """Return the contents of COCO_FILE. Its ids count from 1, since CVAT reads 0 as no class."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, frame in enumerate(frames, 1):
        width, height = frame.size
        image = {"id": image_id, "file_name": frame.file_name, "width": width, "height": height}
        images.append(image | {"source": frame.source})
        for class_id, box in frame.boxes():
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": class_id + 1,
                    "bbox": box,
                    "area": round(box[2] * box[3], _DECIMALS),
                    "segmentation": [],
                    "iscrowd": 0,
                }
            )
    return {
        "info": {"description": "Model-labelled draft from nao-detector detect --labels-out"},
        "licenses": [],
        "categories": [
            {"id": number, "name": label, "supercategory": ""}
            for number, label in enumerate(labels, 1)
        ],
        "images": images,
        "annotations": annotations,
    }


def label_studio_tasks(frames: Sequence[DraftFrame], labels: Sequence[str]) -> list[dict[str, Any]]:
    """Return the contents of LABEL_STUDIO_TASKS.

    The boxes are *predictions*, so Label Studio exports a frame's boxes only after a person has
    submitted that frame.
    """
    return [
        {
            "data": {
                "image": f"{_LOCAL_FILES_URL}{PICTURE_FOLDER / frame.file_name}",
                "source": frame.source,
            },
            "predictions": [
                {
                    "model_version": "nao-detector",
                    "result": [
                        _label_studio_box(f"box{number}", labels[class_id], box, frame.size)
                        for number, (class_id, box) in enumerate(frame.boxes())
                    ],
                }
            ],
        }
        for frame in frames
    ]


def _label_studio_box(region_id: str, label: str, box: list[float], size: Size) -> dict[str, Any]:
    """Return one region of a prediction. Label Studio measures in percent of the picture."""
    percent = [100 * pixels / side for pixels, side in zip(box, size * 2, strict=True)]
    value = dict(zip(("x", "y", "width", "height"), percent, strict=True))
    return {
        "id": region_id,
        "type": "rectanglelabels",
        "from_name": _BOXES_TAG,
        "to_name": _IMAGE_TAG,
        "original_width": size[0],
        "original_height": size[1],
        "image_rotation": 0,
        "value": {**value, "rotation": 0, "rectanglelabels": [label]},
    }


def label_studio_config(labels: Sequence[str]) -> str:
    """Return the contents of LABEL_STUDIO_CONFIG: the labelling interface for the tasks."""
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name=_IMAGE_TAG, value="$image", zoomControl="true")
    boxes = ElementTree.SubElement(
        view, "RectangleLabels", name=_BOXES_TAG, toName=_IMAGE_TAG, canRotate="false"
    )
    for label in labels:
        ElementTree.SubElement(boxes, "Label", value=label)
    ElementTree.indent(view)
    return ElementTree.tostring(view, encoding="unicode") + "\n"
