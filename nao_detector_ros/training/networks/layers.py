"""Pieces that the networks share."""

import torch
from torch import Tensor, nn

VERIFIER_OUTPUTS = 5
VARIANCE_FLOOR = 64.0  # keeps the noise of bare carpet small
# A verifier's box starts near the proposal, which fills about this much of its window.
BOX_PRIOR = (-0.55, -0.7, 0.55, 0.7)


class Standardise(nn.Module):
    """Remove each channel's level and contrast, and so most of the light's colour.

    To `keep_colour`, all three channels are treated as one.
    """

    def __init__(self, keep_colour: bool = False) -> None:
        super().__init__()
        self._keep_colour = keep_colour

    def forward(self, pixels: Tensor) -> Tensor:
        # In training the same sums in forms that are faster in PyTorch, but slower once exported.
        if self.training and self._keep_colour:
            last = pixels.permute(0, 2, 3, 1)
            last = nn.functional.layer_norm(last, last.shape[1:], eps=VARIANCE_FLOOR)
            return last.permute(0, 3, 1, 2)
        if self.training:
            standard = nn.functional.group_norm(pixels.contiguous(), 3, eps=VARIANCE_FLOOR)
            return standard.contiguous(memory_format=torch.channels_last)
        if not self._keep_colour:
            return nn.functional.instance_norm(pixels, eps=VARIANCE_FLOOR)
        joined, one = pixels.flatten(1)[:, None], pixels.new_ones(1)
        standard = nn.functional.instance_norm(joined, None, None, one, 0 * one, eps=VARIANCE_FLOOR)
        return standard.reshape(-1, *map(int, pixels.shape[1:]))


def verdict_layer(inputs: int, outputs: int = VERIFIER_OUTPUTS) -> nn.Linear:
    """The last layer of a verifier: a robot logit, a box, and any further logits."""
    layer = nn.Linear(inputs, outputs)
    with torch.no_grad():
        layer.weight *= 0.1
        layer.bias[:VERIFIER_OUTPUTS] = torch.tensor([0.0, *BOX_PRIOR])
    return layer
