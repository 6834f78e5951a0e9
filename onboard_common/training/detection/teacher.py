"""Knowledge distillation from a teacher, which is a small detection head on frozen features.

The student learns from the teacher in two ways. The teacher's boxes complete the labels, and the
student's inner layers learn to predict the teacher's features.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from onboard_common.arrays import Array
from onboard_common.detection.boxes import box_iou, nms_rows
from onboard_common.detection.detections import Detections
from onboard_common.detection.heatmap import decode_heatmap
from onboard_common.training.detection.heatmaps import heatmap_layer, heatmap_loss, heatmap_targets
from onboard_common.training.detection.labels import LabelledFrame, as_objects, true_boxes
from onboard_common.training.detection.scenes import NO_TOKEN
from onboard_common.training.loop import Schedule, fast_precision, fit

CHANNELS = 128  # of the features that the head sees
DISTILLED_CHANNELS = 32  # the first so many are what the student learns to predict


@dataclass(frozen=True)
class TeacherSettings:
    """The teacher's head, its training, and how its boxes become labels."""

    width: int = 64  # channels of the hidden layers; raising it fits the labels more closely
    dropout: float = 0.1  # the share of the input channels that each step hides
    batch: int = 16  # images a step
    learning_rate: float = 6e-3
    min_score: float = 0.25  # a weaker box counts as background; lowering it ignores more regions
    max_iou: float = 0.4  # boxes that overlap more are merged
    same_object_iou: float = 0.1  # a box that overlaps no label by this much is one that they lack


SETTINGS = TeacherSettings()


class TeacherHead(nn.Sequential):
    """A heat-map detector that works on features (rows, columns, CHANNELS) in place of pixels."""

    def __init__(self, classes: int) -> None:
        layers: list[nn.Module] = [nn.Dropout2d(SETTINGS.dropout)]
        width = SETTINGS.width
        for inputs, size in ((CHANNELS, 1), (width, 3), (width, 3), (width, 3)):
            convolution = nn.Conv2d(inputs, width, size, padding=size // 2, bias=False)
            layers += [convolution, nn.BatchNorm2d(width), nn.ReLU()]
        super().__init__(*layers, heatmap_layer(width, classes))
        self._classes = classes

    def learn(
        self,
        features: Array,
        objects: Sequence[Detections],
        weights: Array,
        steps: int,
        checkpoint: Path | None = None,
    ) -> None:
        """Train on features (images, rows, columns, CHANNELS), mirroring half of each batch.

        `objects` holds each image's labels in fractions of the image. `weights` gives the
        probability of drawing each of the first images; later ones are not used.
        """
        _, rows, columns, _ = features.shape

        def loss_at(step: int) -> Tensor:
            picked = np.random.default_rng(step).choice(len(weights), SETTINGS.batch, p=weights)
            batch, targets = features[picked], []
            for slot, index in enumerate(picked):
                boxes = objects[index].xyxy
                if slot % 2:
                    batch[slot] = batch[slot, :, ::-1]
                    boxes = np.abs(boxes[:, [2, 1, 0, 3]] - [1, 0, 1, 0])
                in_cells = replace(objects[index], xyxy=boxes * ([columns, rows] * 2))
                targets.append(heatmap_targets(in_cells, (rows, columns, self._classes), 1))
            grids = self._grids(batch)
            return heatmap_loss(grids, torch.from_numpy(np.stack(targets)).to(grids.device))

        fit(
            self, loss_at, Schedule(steps, SETTINGS.learning_rate, muon=True), "teacher", checkpoint
        )

    def detect(self, features: Array, min_score: float = SETTINGS.min_score) -> Detections:
        """Detect in one image's features. The boxes are in fractions of the image."""
        with torch.no_grad():
            grid = self._grids(features[None])[0].float().cpu().numpy()
        cells = decode_heatmap(grid, min_score, width=1, height=1)
        return Detections.from_rows(nms_rows(cells, min_score, SETTINGS.max_iou))

    def _grids(self, features: Array) -> Tensor:
        device = next(self.parameters()).device
        with fast_precision(device):
            grids: Tensor = self(torch.from_numpy(features).to(device).float().permute(0, 3, 1, 2))
        return grids


def complete_labels(
    frame: LabelledFrame, found: Detections, sure_score: float, classes: int
) -> LabelledFrame:
    """Return the frame with its labels completed by what a teacher `found`, in fractions.

    Only the first `classes` classes are touched. For a class that the frame does not label, boxes
    from `sure_score` become labels, and weaker ones become ignored regions. For a labelled class, a
    sure box that the labels lack becomes an ignored region, since labellers overlook things.
    """
    parts = [frame.objects[frame.objects.class_id >= classes]]
    for class_id in range(classes):
        own = found.of_class(class_id)
        sure, doubtful = own.xyxy[own.score >= sure_score], own.xyxy[own.score < sure_score]
        if frame.is_labelled(class_id):
            overlaps = box_iou(sure, true_boxes(frame.objects, class_id))
            is_new = (overlaps < SETTINGS.same_object_iou).all(1)
            parts += [frame.objects.of_class(class_id), as_objects(sure[is_new], class_id, True)]
        else:
            parts += [as_objects(sure, class_id), as_objects(doubtful, class_id, True)]
    return LabelledFrame(frame.path, Detections.concatenate(parts))


class FeatureLoss(nn.Module):
    """The error with which one `layer` of the student predicts the teacher's `features`.

    The teacher saw the clean frame and the student sees a degraded view, so the student learns
    features that survive degradation. Each of the layer's cells predicts 2x2 tokens through a
    linear map, which is trained with the student. `features` is (images, rows, columns, channels).
    """

    def __init__(self, features: Array, layer: nn.Module) -> None:
        super().__init__()
        table = features[..., :DISTILLED_CHANNELS].reshape(-1, DISTILLED_CHANNELS)
        self.table = nn.Buffer(torch.from_numpy(np.ascontiguousarray(table)), persistent=False)
        width = [each for each in layer.modules() if isinstance(each, nn.Conv2d)][-1].out_channels
        self.projection = nn.Linear(width, 4 * DISTILLED_CHANNELS)
        self._hook = layer.register_forward_hook(self._keep)

    def _keep(self, layer: nn.Module, inputs: object, output: Tensor) -> None:
        self._student = output

    def close(self) -> None:
        """Stop watching the student's layer. Call this before the student is exported."""
        self._hook.remove()

    def forward(self, tokens: Array | Tensor) -> Tensor:
        """Return the loss of the student's latest pass, given the batch's `Scene.tokens`."""
        rows, columns = self._student.shape[2:]
        # The two rows and the two columns of `tokens` that lie in each of the layer's cells.
        down, across = (
            ((np.arange(2 * cells) + 0.5) * places / (2 * cells)).astype(int).reshape(-1, 2)
            for cells, places in zip((rows, columns), tokens.shape[1:], strict=True)
        )
        device = self._student.device
        picked = (
            torch.as_tensor(tokens).to(device)[:, down[:, None, :, None], across[:, None]].flatten()
        )
        with fast_precision(device):
            guesses = self.projection(self._student.permute(0, 2, 3, 1))
        known = picked != NO_TOKEN
        wanted = self.table.index_select(0, picked.clamp(min=0)).float()
        errors = guesses.reshape(-1, DISTILLED_CHANNELS).float() - wanted
        loss: Tensor = (errors.square().mean(1) * known).sum() / known.sum().clamp(min=1)
        return loss
