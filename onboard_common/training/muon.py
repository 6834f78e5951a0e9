"""The Muon optimiser (Jordan and others, 2024). PyTorch's own does not accept convolutions."""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
ADAM_STEP_SIZE = 0.2  # the usual root mean square of Adam's update, so that one rate serves both
NEWTON_SCHULZ_STEPS = 4
# Each step maps a singular value s to a s + b s^3 + c s^5. These are the authors' a, b and c.
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)


class Muon(torch.optim.Optimizer):
    """Nesterov momentum whose update is orthogonalised, so that it is as large in every direction.

    The training loop sets the learning rate before each step.
    """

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
    """Return the matrix with every singular value brought near 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, factor, matrix, beta=linear)
    return matrix
