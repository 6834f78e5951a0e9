"""Train a verifier network."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from nao_detector_ros.detection.classes import ROBOT, UNKNOWN
from nao_detector_ros.detection.proposers import load_proposer
from nao_detector_ros.detection.verifier import (
    ATTRIBUTE_COLUMNS,
    BOX,
    FALLEN,
    JERSEY,
    SCORE_COLUMNS,
    load_verifier,
)
from nao_detector_ros.training.data.patches import PatchCutter, PatchPool
from nao_detector_ros.training.job import Job
from nao_detector_ros.training.material import Material
from nao_detector_ros.training.networks.quantisation import export_int8
from nao_detector_ros.training.networks.verifier import (
    RESIDUAL_DESIGNS,
    build_verifier,
    export_verifier,
)
from onboard_common.training.detection.teacher import FeatureLoss
from onboard_common.training.loop import Schedule, fast_precision, fit
from onboard_common.training.losses import paired_overlap
from onboard_common.training.warm_start import load_exported_weights

BATCH = 96
NEW_PATCHES_A_STEP = BATCH // 5
MAX_POOL, PATCHES_TO_QUANTISE = 12000, 400
REFINABLE_OVERLAP = 0.25
FEATURE_WEIGHT = 0.5
ATTRIBUTE_WEIGHT = 0.5


def verdict_loss(logits: Tensor, boxes: Tensor, truth: dict[str, Tensor]) -> Tensor:
    """The score should say whether the refined box is a hit."""
    overlap = truth["overlap"]
    refinable = overlap >= REFINABLE_OVERLAP
    boxes, wanted = boxes[refinable], truth["box"][refinable]
    iou = paired_overlap(boxes, wanted)
    box_loss = (1 - iou + 0.5 * (boxes - wanted).abs().mean(1)).sum() / max(len(boxes), 1)
    quality = torch.zeros_like(overlap)
    # Balls and posts are small, so their boxes are asked to fit less closely.
    useless = torch.where(truth["class_id"][refinable] == ROBOT, 0.3, 0.15)
    quality[refinable] = ((iou.detach() - useless) / 0.35).clamp(0, 1)
    return 2.5 * binary_cross_entropy_with_logits(logits, quality) + 1.5 * box_loss


def attribute_loss(outputs: Tensor, truth: dict[str, Tensor]) -> Tensor:
    dressed, posed = truth["jersey"] != UNKNOWN, truth["fallen"] != UNKNOWN
    jersey = cross_entropy(outputs[dressed][:, JERSEY], truth["jersey"][dressed], reduction="sum")
    fallen = binary_cross_entropy_with_logits(
        outputs[posed][:, FALLEN], truth["fallen"][posed].float(), reduction="sum"
    )
    return jersey / dressed.sum().clamp(min=1) + fallen / posed.sum().clamp(min=1)


def train_verifier(job: Job, material: Material, folder: Path, checkpoints: Path) -> None:
    """Write the verifier's files into `folder`, whose proposer makes the proposals."""
    recipe, model, device = job.recipe, job.recipe.model, torch.device(job.device)
    spec, steps = model.verifier, recipe.steps(recipe.verifier_steps)
    is_residual = spec.architecture in RESIDUAL_DESIGNS
    torch.manual_seed(job.seed)
    network, earlier, distil = build_verifier(spec, pretrained=not job.start), None, None
    if job.start:
        load_exported_weights(network, job.start.folder / spec.file)
        earlier = load_verifier(spec, job.start.folder)
    wider = spec.model_copy(update={"context": spec.context + recipe.extra_context})
    proposer = load_proposer(model.proposer, folder, len(model.labels))
    cutter = PatchCutter(material.scenes, proposer, recipe.with_model(verifier=wider).model)
    pool = PatchPool(cutter, min(MAX_POOL, BATCH * steps), np.random.default_rng(job.seed))
    if is_residual and material.features is not None:
        layers = list(network.children())
        flatten = next(at for at, layer in enumerate(layers) if isinstance(layer, nn.Flatten))
        distil = FeatureLoss(material.features, layers[flatten - 1])
    trained = nn.ModuleList([network, *filter(None, [distil])])
    trained.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    score_columns = torch.tensor(SCORE_COLUMNS, device=device)

    def loss_at(step: int) -> Tensor:
        random = np.random.default_rng([job.seed, step, 1])
        pool.refresh(NEW_PATCHES_A_STEP, random)
        slots, patches = pool.draw(BATCH, random)
        truth = {
            name: torch.from_numpy(patches[name].copy()).to(device)
            for name in patches.dtype.names or ()
        }
        pixels = truth["pixels"].permute(0, 3, 1, 2).float()
        with fast_precision(device):
            outputs = network(pixels).float()
        logits = outputs.gather(1, score_columns[truth["class_id"], None])[:, 0]
        pool.remember_scores(slots, logits.detach().sigmoid().cpu().numpy())
        loss = verdict_loss(logits, outputs[:, BOX], truth)
        if spec.attributes and job.mesh:
            loss = loss + ATTRIBUTE_WEIGHT * attribute_loss(outputs, truth)
        elif spec.attributes and earlier:  # with no renders, it is held to what it told before
            before = torch.from_numpy(earlier(pixels.contiguous().cpu().numpy()))
            drift = (outputs - before.to(device))[:, -ATTRIBUTE_COLUMNS:]
            loss = loss + ATTRIBUTE_WEIGHT * drift.abs().mean()
        return loss + FEATURE_WEIGHT * distil(patches["tokens"]) if distil else loss

    schedule = Schedule(steps, recipe.verifier_rate, muon=recipe.muon)
    fit(trained, loss_at, schedule, "verifier", checkpoints / "verifier.pt")
    if distil:
        distil.close()
    if is_residual:
        _, examples = pool.draw(PATCHES_TO_QUANTISE, np.random.default_rng(job.seed))
        export_int8(network, examples["pixels"], folder / spec.file)
    else:
        export_verifier(network, spec, folder)
