"""Layers that several of the networks use."""

import torch
from torch import Tensor, nn
from torch.nn import functional

VERIFIER_OUTPUTS = 5  # the robot's logit and the box, which every verifier has
VARIANCE_FLOOR = 64.0  # added to an input's variance, so that bare carpet's noise is not amplified
SAMPLED_ROWS = 48  # training takes an image's mean and variance from about so many of its rows
# A new verifier's box starts near the proposal, whose edges lie about here in its window.
BOX_PRIOR = (-0.55, -0.7, 0.55, 0.7)
# The paper's networks end by averaging down to about this many cells a side. An average over the
# whole patch would lose the place of the box.
OUTPUT_GRID = 3


class Standardise(nn.Module):
    """Scales each image to zero mean and unit variance, which removes most of the light's effect.

    Each channel is scaled on its own, which also removes a colour cast. With `keep_colour` the
    three are scaled together, so that a jersey keeps its hue.
    """

    def __init__(self, keep_colour: bool = False) -> None:
        super().__init__()
        self._keep_colour = keep_colour

    def forward(self, pixels: Tensor) -> Tensor:
        # The two forms give nearly the same result. Each is the faster one in its own runtime.
        return self._for_pytorch(pixels) if self.training else self._for_onnx(pixels)

    def _for_pytorch(self, pixels: Tensor) -> Tensor:
        if self._keep_colour:
            channels_last = pixels.permute(0, 2, 3, 1)
            shape = channels_last.shape[1:]
            return functional.layer_norm(channels_last, shape, eps=VARIANCE_FLOOR).permute(
                0, 3, 1, 2
            )
        # Work on whole rows, since PyTorch is slow along an axis of only three channels.
        count, _, height, width = pixels.shape
        rows = pixels.permute(0, 2, 3, 1).flatten(2)
        sample = rows[:, :: max(height // SAMPLED_ROWS, 1)].float()
        mean, mean_square = (
            each.mean(1).view(count, 1, width, 3).mean(2) for each in (sample, sample.square())
        )
        scale = (mean_square - mean.square() + VARIANCE_FLOOR).rsqrt()
        mean, scale = (each.repeat(1, 1, width).to(rows.dtype) for each in (mean, scale))
        return ((rows - mean) * scale).view(count, height, width, 3).permute(0, 3, 1, 2)

    def _for_onnx(self, pixels: Tensor) -> Tensor:
        if not self._keep_colour:
            return functional.instance_norm(pixels, eps=VARIANCE_FLOOR)
        one_channel, one = pixels.flatten(1)[:, None], pixels.new_ones(1)
        standard = functional.instance_norm(
            one_channel, weight=one, bias=0 * one, eps=VARIANCE_FLOOR
        )
        return standard.reshape(-1, *map(int, pixels.shape[1:]))


class ColourGain(nn.Module):
    """A parametrisation of a first convolution's weights, under which it learns colours sooner.

    A picture's three channels are nearly equal, so a plain layer learns almost only brightness.
    This multiplies the part of each kernel that responds to colour by `gain`.
    """

    def __init__(self, gain: float) -> None:
        super().__init__()
        self._gain = gain

    def forward(self, weight: Tensor) -> Tensor:
        grey = weight.mean(1, keepdim=True)
        return grey + self._gain * (weight - grey)


def verifier_output_layer(inputs: int, outputs: int = VERIFIER_OUTPUTS) -> nn.Linear:
    """Return a verifier's last layer, which starts out undecided and with the box at its prior."""
    layer = nn.Linear(inputs, outputs)
    with torch.no_grad():
        layer.weight *= 0.1
        layer.bias[:VERIFIER_OUTPUTS] = torch.tensor([0.0, *BOX_PRIOR])
    return layer
