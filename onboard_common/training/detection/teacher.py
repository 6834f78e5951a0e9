"""A teacher: frozen features with a small head. A student learns its boxes and its features."""

from collections.abc import Sequence
from dataclasses import replace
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
DISTILLED_CHANNELS = 32
HEAD_WIDTH = 64
BATCH = 16
DOUBTFUL_SCORE = 0.25


class TeacherHead(nn.Sequential):
    def __init__(self, classes: int) -> None:
        layers: list[nn.Module] = [nn.Dropout2d(0.1)]
        for inputs, size in ((CHANNELS, 1), (HEAD_WIDTH, 3), (HEAD_WIDTH, 3), (HEAD_WIDTH, 3)):
            convolution = nn.Conv2d(inputs, HEAD_WIDTH, size, padding=size // 2, bias=False)
            layers += [convolution, nn.BatchNorm2d(HEAD_WIDTH), nn.ReLU()]
        super().__init__(*layers, heatmap_layer(HEAD_WIDTH, classes))
        self._classes = classes

    def learn(
        self,
        features: Array,
        objects: Sequence[Detections],
        weights: Array,
        steps: int,
        checkpoint: Path | None = None,
    ) -> None:
        """From features (images, rows, columns, CHANNELS), with objects in fractions of each."""
        _, rows, columns, _ = features.shape

        def loss_at(step: int) -> Tensor:
            picked = np.random.default_rng(step).choice(len(weights), BATCH, p=weights)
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

        fit(self, loss_at, Schedule(steps, 6e-3, muon=True), "teacher", checkpoint)

    def detect(self, features: Array, min_score: float = DOUBTFUL_SCORE) -> Detections:
        """From one image's features, in fractions of the image."""
        with torch.no_grad():
            grid = self._grids(features[None])[0].float().cpu().numpy()
        return Detections.from_rows(nms_rows(decode_heatmap(grid, min_score, 1, 1), min_score, 0.4))

    def _grids(self, features: Array) -> Tensor:
        device = next(self.parameters()).device
        with fast_precision(device):
            grids: Tensor = self(torch.from_numpy(features).to(device).float().permute(0, 3, 1, 2))
        return grids


def complete_labels(
    frame: LabelledFrame, found: Detections, sure_score: float, classes: int
) -> LabelledFrame:
    """Label the frame's unlabelled classes, of the first `classes`, with what a teacher `found`.

    Boxes under `sure_score` become ignored regions. So do sure ones that the labels lack, since
    labellers overlook things.
    """
    parts = [frame.objects[frame.objects.class_id >= classes]]
    for class_id in range(classes):
        own = found.of_class(class_id)
        sure, doubtful = own.xyxy[own.score >= sure_score], own.xyxy[own.score < sure_score]
        if frame.is_labelled(class_id):
            is_new = (box_iou(sure, true_boxes(frame.objects, class_id)) < 0.1).all(1)
            parts += [frame.objects.of_class(class_id), as_objects(sure[is_new], class_id, True)]
        else:
            parts += [as_objects(sure, class_id), as_objects(doubtful, class_id, True)]
    return LabelledFrame(frame.path, Detections.concatenate(parts))


class FeatureLoss(nn.Module):
    """How badly a layer of the student predicts the teacher's features, on a grid twice as fine.

    The teacher saw the clean frame and the student a degraded view, so it learns to see through.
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
        self._hook.remove()

    def forward(self, tokens: Array | Tensor) -> Tensor:
        """After the student's pass over scenes whose places show `tokens` (batch, any, any)."""
        rows, columns = self._student.shape[2:]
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
