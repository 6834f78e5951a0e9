"""The training loop that all networks share, with its learning-rate schedule and checkpoints."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from onboard_common.errors import InputError
from onboard_common.progress import track
from onboard_common.training.muon import Muon

CHECKPOINT_SECONDS = 30.0
WARM_UP_SHARE = 0.03  # of the steps
MAX_GRADIENT_NORM = 5.0
SGD_MOMENTUM = 0.9
MIN_CHANNELS_FOR_MUON = 16  # a layer with fewer inputs or outputs is a first or a last one


@dataclass(frozen=True)
class Schedule:
    """How long and how fast a network trains, and with which optimiser."""

    steps: int
    learning_rate: float  # at its peak
    weight_decay: float = 0.05
    plain_sgd: bool = False  # SGD with momentum at a constant rate, in place of AdamW
    muon: bool = False  # Muon for the hidden layers, which suits a network with random weights

    def rate_at(self, step: int) -> float:
        """Return the learning rate at a step: a linear warm-up, then a cosine decay to zero."""
        done = (step + 0.5) / self.steps
        shape = (
            1 if self.plain_sgd else min(done / WARM_UP_SHARE, math.cos(done * math.pi / 2) ** 2)
        )
        return self.learning_rate * shape


def find_device(name: str) -> torch.device:
    """Return the PyTorch device of this name, or raise InputError if it cannot be used."""
    try:
        device = torch.device(name)
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device {name}: {str(error).splitlines()[0]}") from None
    return device


def fast_precision(device: torch.device) -> torch.autocast:
    """Return a context that computes in bfloat16 if the hardware has it, and else does nothing.

    Emulated bfloat16 would be slower than float32.
    """
    cpu = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    native = (
        torch.cuda.is_bf16_supported(including_emulation=False)
        if device.type == "cuda"
        else device.type == "cpu" and bool(cpu.get("avx512_bf16"))
    )
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def fast_dtype(device: torch.device) -> torch.dtype:
    """Return the type in which `fast_precision` computes."""
    with fast_precision(device):
        return torch.bfloat16 if torch.is_autocast_enabled(device.type) else torch.float32


def _optimisers(weights: list[nn.Parameter], schedule: Schedule) -> list[torch.optim.Optimizer]:
    """Return the optimisers that together cover `weights`. Biases and norms get no decay."""
    matrices = [w for w in weights if schedule.muon and w.ndim > 1]
    hidden = [w for w in matrices if min(w.shape[:2]) >= MIN_CHANNELS_FOR_MUON]
    weights = [w for w in weights if all(w is not other for other in hidden)]
    groups = [
        {"params": [w for w in weights if w.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [w for w in weights if w.ndim <= 1], "weight_decay": 0.0},
    ]
    if schedule.plain_sgd:
        return [torch.optim.SGD(groups, momentum=SGD_MOMENTUM, fused=True)]
    adam = torch.optim.AdamW(groups, fused=schedule.muon or None)
    return [adam, Muon(hidden, schedule.weight_decay)] if hidden else [adam]


def fit(
    network: nn.Module,
    loss_at: Callable[[int], Tensor],
    schedule: Schedule,
    title: str,
    checkpoint: Path | None = None,
) -> None:
    """Train the network's unfrozen parameters to minimise `loss_at(step)`.

    `loss_at` makes the step's batch and runs the network on it. `title` labels the progress bar.
    The run saves to `checkpoint` now and then, and resumes from it if it exists. The network is
    left in evaluation mode.
    """
    trained = [weight for weight in network.parameters() if weight.requires_grad]
    optimisers = _optimisers(trained, schedule)
    first_step = 0
    if checkpoint is not None and checkpoint.exists():
        first_step = _resume(network, optimisers, checkpoint)
    network.train()
    saved_at = time.monotonic()
    for step in track(range(first_step, schedule.steps), title):
        network.zero_grad()
        torch.autograd.backward(loss_at(step))
        nn.utils.clip_grad_norm_(trained, MAX_GRADIENT_NORM)
        _update(optimisers, schedule.rate_at(step), trained[0].device)
        is_due = time.monotonic() - saved_at > CHECKPOINT_SECONDS or step + 1 == schedule.steps
        if checkpoint is not None and is_due:
            states = [optimiser.state_dict() for optimiser in optimisers]
            state = {"network": network.state_dict(), "optimisers": states, "step": step + 1}
            save_whole(state, checkpoint)
            saved_at = time.monotonic()
    network.zero_grad()
    network.eval()


def _resume(network: nn.Module, optimisers: list[torch.optim.Optimizer], checkpoint: Path) -> int:
    """Restore the network and the optimisers, and return the next step."""
    state = torch.load(checkpoint, map_location="cpu", weights_only=True)
    network.load_state_dict(state["network"])
    for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
        optimiser.load_state_dict(saved)
    return int(state["step"])


def _update(optimisers: list[torch.optim.Optimizer], rate: float, device: torch.device) -> None:
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["lr"] = rate
        with fast_precision(device):  # this affects only Muon's matrix products
            optimiser.step()


def save_whole(state: object, path: Path) -> None:
    """Save a PyTorch object so that an interruption leaves the old file or the new one, whole."""
    draft = path.with_suffix(".part")
    torch.save(state, draft)
    draft.replace(path)
