"""Adapt a trained network without losing what the new data does not label.

Four things keep the old knowledge:

1. A frozen copy of the start model gives the target wherever there is no label. This is Li and
   Hoiem's "Learning without Forgetting".
2. The scenes hold drawn balls and goal posts, so that the frozen copy has something to answer even
   if the new frames show none.
3. Weight decay pulls toward the start weights, not toward zero.
4. The result is the mean of the start weights and the trained ones, as in Wortsman and others'
   "Robust fine-tuning of zero-shot models". This keeps the labelled classes good at other venues.
"""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import smooth_l1_loss
from torch.nn.utils import parametrize

from nao_detector_ros.detection.verifier import BOX, OutputColumns
from nao_detector_ros.training.recipes import FINE_TUNING
from onboard_common.detection.heatmap import CHANNELS_PER_CLASS
from onboard_common.training.detection.heatmaps import COUNTED


class _OffsetFromStart(nn.Module):
    """Expresses a parameter as its start value plus a trained offset, scaled for each output."""

    def __init__(self, start: Tensor, speeds: Tensor) -> None:
        super().__init__()
        self.start = nn.Buffer(start.detach().clone())
        self.speeds = nn.Buffer(speeds.reshape(-1, *[1] * (start.ndim - 1)))

    def forward(self, offset: Tensor) -> Tensor:
        return self.start + self.speeds * offset

    def right_inverse(self, value: Tensor) -> Tensor:
        return (value - self.start) / self.speeds


def prepare_for_fine_tuning(
    network: nn.Module, fresh_output_layer: nn.Module, old_outputs: Sequence[int], rate: float
) -> nn.Module:
    """Make a network with loaded weights ready to train, and return a frozen copy of it as it was.

    The network's last layer grows to the size of `fresh_output_layer`, which gives the first
    weights of the new outputs. `old_outputs` says where each of the present outputs goes. `rate`
    is the optimiser's learning rate. Call `finish_fine_tuning` before exporting the network.
    """
    frozen = copy.deepcopy(network).requires_grad_(False).eval()
    layers = [each for each in network.modules() if isinstance(each, nn.Conv2d | nn.Linear)]
    last, rows = layers[-1], list(old_outputs)
    for name, fresh in fresh_output_layer.named_parameters():
        grown = fresh.detach().clone()
        grown[rows] = last.get_parameter(name).detach()
        setattr(last, name, nn.Parameter(grown))
    for layer in layers:
        speeds = torch.ones(len(layer.weight))
        if layer is last:
            speeds *= FINE_TUNING.new_output_rate / rate
            speeds[rows] = 1
        for name, start in list(layer.named_parameters()):
            parametrize.register_parametrization(layer, name, _OffsetFromStart(start, speeds))
    return frozen


def finish_fine_tuning(network: nn.Module, kept_change: float) -> None:
    """Add the share `kept_change` of the trained offsets to the start weights.

    This leaves a plain network. One that was not prepared for fine-tuning is not changed.
    """
    for layer in list(network.modules()):
        for name in ("weight", "bias"):
            if parametrize.is_parametrized(layer, name):
                layer.get_parameter(f"parametrizations.{name}.original").data *= kept_change
                parametrize.remove_parametrizations(layer, name)


def proposer_retention_loss(grids: Tensor, start_grids: Tensor, targets: Tensor) -> Tensor:
    """Penalise changes of the proposer's output in the cells that the labels say nothing about.

    `grids` and `start_grids` are (batch, 5 * classes, rows, columns), and the start may have fewer
    classes. `targets` are the stacked `heatmap_targets`. A cell weighs as much as the higher of
    its two scores, since changes far below the threshold do no harm.
    """
    now, before = (
        each.permute(0, 2, 3, 1).float().unflatten(3, (-1, CHANNELS_PER_CLASS))
        for each in (grids[:, : start_grids.shape[1]], start_grids)
    )
    is_unlabelled = 1 - targets[..., : before.shape[3], COUNTED]
    weights = is_unlabelled * torch.maximum(now[..., 0].detach(), before[..., 0]).sigmoid()
    errors = smooth_l1_loss(now, before, reduction="none").sum(-1)
    return FINE_TUNING.proposer_retention * (weights * errors).sum() / len(grids)


def verifier_retention_loss(
    outputs: Tensor, start_outputs: Tensor, start_columns: OutputColumns, truth: dict[str, Tensor]
) -> Tensor:
    """Penalise changes of the verifier's attributes, and of its answers on unlabelled patches.

    Both outputs are (patches, columns) in the layout `start_columns`. `truth` holds the fields of
    `patch_type`.
    """
    change = outputs - start_outputs
    score_columns = torch.tensor(start_columns.scores, device=outputs.device)
    is_kept = ~truth["is_labelled"] & (truth["class_id"] < len(score_columns))
    columns = score_columns[truth["class_id"][is_kept], None]
    score_change = change[is_kept].gather(1, columns)
    start_scores = start_outputs[is_kept].gather(1, columns).sigmoid()
    box_loss = (start_scores * change[is_kept][:, BOX].abs()).sum()
    score_loss = _size_of(score_change).sum()
    loss = FINE_TUNING.verifier_retention * (score_loss + box_loss) / is_kept.sum().clamp(min=1)
    attribute_change = change[:, BOX.stop + len(score_columns) - 1 :]
    if attribute_change.numel():
        loss = loss + FINE_TUNING.attribute_retention * _size_of(attribute_change).mean()
    return loss


def _size_of(change: Tensor) -> Tensor:
    """Return each change's smooth L1 loss, which lets a logit move a little at almost no cost."""
    return smooth_l1_loss(change, torch.zeros_like(change), reduction="none")
