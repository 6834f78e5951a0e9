"""The Muon optimiser (Jordan and others, 2024). PyTorch's own does not accept convolutions."""

from collections import defaultdict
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
            # Weights of one shape are orthogonalised as one batch, which saves most of the time.
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                updates = _orthogonalised(torch.stack(list(map(self._direction, weights))))
                size = group["lr"] * ADAM_STEP_SIZE * max(updates.shape[1:]) ** 0.5
                for weight, update in zip(weights, updates, strict=True):
                    last = weight.movedim(1, -1)
                    last.mul_(1 - group["lr"] * group["weight_decay"])
                    last.sub_(update.reshape(last.shape).to(weight.dtype), alpha=size)

    def _direction(self, weight: nn.Parameter) -> Tensor:
        """Update the momentum, and return the step's direction as a matrix (outputs, inputs)."""
        assert weight.grad is not None
        if "momentum" not in self.state[weight]:
            self.state[weight]["momentum"] = torch.zeros_like(weight)
        momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
        # With the channels last, as they are in memory, flattening copies nothing.
        return weight.grad.lerp(momentum, MOMENTUM).movedim(1, -1).flatten(1)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Bring every singular value of matrices (N, rows, columns) near 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, factor, matrices, beta=linear)
    return matrices
