"""Muon (Jordan and others, 2024) for convolutions, which PyTorch's own does not take."""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
ADAM_STEP_SIZE = 0.2  # the usual root mean square of Adam's update, so that one rate serves both


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised so that a step moves as far in every direction."""

    def __init__(self, weights: list[nn.Parameter], weight_decay: float) -> None:
        super().__init__(weights, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - MOMENTUM)
                update = _orthogonalised(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
                size = group["lr"] * ADAM_STEP_SIZE * max(update.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape).to(weight.dtype), alpha=size)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps bring every singular value near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, factor, matrix, beta=3.4445)
    return matrix
