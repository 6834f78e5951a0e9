"""The optimisation loop: schedule, progress and checkpoints."""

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


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    weight_decay: float = 0.05
    plain_sgd: bool = False  # momentum at a constant rate, for AdamW with warm-up and decay
    muon: bool = False  # for the hidden layers of a network that starts from nothing

    def rate_at(self, step: int) -> float:
        done = (step + 0.5) / self.steps
        shape = 1 if self.plain_sgd else min(done / 0.03, math.cos(done * math.pi / 2) ** 2)
        return self.learning_rate * shape


def find_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device {name}: {str(error).splitlines()[0]}") from None
    return device


def fast_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    cpu = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    native = (
        torch.cuda.is_bf16_supported(including_emulation=False)
        if device.type == "cuda"
        else device.type == "cpu" and bool(cpu.get("avx512_bf16"))
    )
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def _optimisers(weights: list[nn.Parameter], schedule: Schedule) -> list[torch.optim.Optimizer]:
    hidden = [w for w in weights if schedule.muon and w.ndim > 1 and min(w.shape[:2]) >= 16]
    weights = [w for w in weights if all(w is not other for other in hidden)]
    groups = [
        {"params": [w for w in weights if w.ndim > 1], "weight_decay": schedule.weight_decay},
        {"params": [w for w in weights if w.ndim <= 1], "weight_decay": 0.0},
    ]
    if schedule.plain_sgd:
        return [torch.optim.SGD(groups, momentum=0.9, fused=True)]
    adam = torch.optim.AdamW(groups, fused=schedule.muon or None)
    return [adam, Muon(hidden, schedule.weight_decay)] if hidden else [adam]


def fit(
    network: nn.Module,
    loss_at: Callable[[int], Tensor],
    schedule: Schedule,
    title: str,
    checkpoint: Path | None = None,
) -> None:
    """Minimise `loss_at(step)`, resuming from `checkpoint`."""
    trained = [weight for weight in network.parameters() if weight.requires_grad]
    optimisers = _optimisers(trained, schedule)
    first = 0
    if checkpoint is not None and checkpoint.exists():
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        network.load_state_dict(state["network"])
        for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        first = state["step"]
    network.train()
    saved_at = time.monotonic()
    for step in track(range(first, schedule.steps), title):
        network.zero_grad()
        torch.autograd.backward(loss_at(step))
        nn.utils.clip_grad_norm_(trained, 5.0)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = schedule.rate_at(step)
            with fast_precision(trained[0].device):  # only Muon's products are affected
                optimiser.step()
        due = time.monotonic() - saved_at > CHECKPOINT_SECONDS or step + 1 == schedule.steps
        if checkpoint is not None and due:
            states = [optimiser.state_dict() for optimiser in optimisers]
            state = {"network": network.state_dict(), "optimisers": states, "step": step + 1}
            save_whole(state, checkpoint)
            saved_at = time.monotonic()
    network.zero_grad()
    network.eval()


def save_whole(state: object, path: Path) -> None:
    """An interruption leaves the old file or the new one, never half of it."""
    draft = path.with_suffix(".part")
    torch.save(state, draft)
    draft.replace(path)
