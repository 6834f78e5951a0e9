"""Feature distillation: a student's inner layer learns to predict a teacher's features."""

import numpy as np
import torch
from torch import Tensor, nn

from onboard_common.arrays import Array
from onboard_common.training.detection.scenes import NO_TOKEN
from onboard_common.training.loop import fast_precision

DISTILLED_CHANNELS = 32  # the first so many of the teacher's are what the student predicts


class FeatureLoss(nn.Module):
    """The error with which one `layer` of the student predicts the teacher's `features`.

    The teacher saw the clean frame and the student sees a degraded view, so the student learns
    features that survive degradation. Each of the layer's cells predicts 2x2 tokens through a
    linear map, which is trained with the student. `features` is (images, rows, columns, channels),
    and all zero for an image that the teacher has not seen.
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
        wanted = self.table.index_select(0, picked.clamp(min=0)).float()
        known = (picked != NO_TOKEN) & (wanted[:, 0] != 0)
        errors = guesses.reshape(-1, DISTILLED_CHANNELS).float() - wanted
        loss: Tensor = (errors.square().mean(1) * known).sum() / known.sum().clamp(min=1)
        return loss
