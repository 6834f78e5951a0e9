"""Train a verifier network on patches around proposals, and export it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.nn.utils.parametrize import register_parametrization, remove_parametrizations

from nao_detector_ros.detection.classes import ROBOT, UNKNOWN
from nao_detector_ros.detection.proposers import load_proposer
from nao_detector_ros.detection.verifier import BOX, OutputColumns
from nao_detector_ros.training import fine_tuning
from nao_detector_ros.training.data.patches import PatchCutter, PatchPool, PatchSettings
from nao_detector_ros.training.job import TrainingJob
from nao_detector_ros.training.networks.layers import ColourGain
from nao_detector_ros.training.networks.quantisation import export_int8
from nao_detector_ros.training.networks.verifier import (
    RESIDUAL_DESIGNS,
    build_verifier,
    export_verifier,
    last_feature_layer,
)
from nao_detector_ros.training.recipes import FINE_TUNING
from nao_detector_ros.training.training_data import TrainingData
from onboard_common.training.detection.teacher import FeatureLoss
from onboard_common.training.loop import Schedule, fast_precision, fit
from onboard_common.training.losses import paired_overlap
from onboard_common.training.warm_start import load_exported_weights

# One batch of patches: the fields of `patch_type`, with "pixels" as floats (N, 3, side, side).
Batch = dict[str, Tensor]


@dataclass(frozen=True)
class VerifierTrainingSettings:
    """How the verifier is trained. The recipe gives the steps and the learning rate."""

    batch: int = 96  # patches a step
    # A proposal that overlaps an object by this IoU must be refined onto it. Raising it leaves
    # more rough proposals to be rejected.
    min_refinable_iou: float = 0.25
    # The score's target rises from 0 to 1 as the refined box's IoU rises from a floor through a
    # span. Raising either asks for closer boxes. Balls and posts are small, so theirs is lower.
    robot_iou_floor: float = 0.3
    small_object_iou_floor: float = 0.15
    iou_span: float = 0.35
    # The weights of the loss's terms. Raising one gives that output more of the network.
    score_weight: float = 2.5
    box_weight: float = 1.5
    corner_weight: float = 0.5  # of the corners' L1 error within the box loss, beside 1 - IoU
    attribute_weight: float = 0.5
    feet_weight: float = 1.0
    feature_weight: float = 0.5
    # Both help the network to learn jerseys: see `ColourGain` and `SceneMaker.line_up`.
    colour_gain: float = 5.0
    line_up_chance: float = 0.2
    calibration_patches: int = 384  # the most that set the ranges of the int8 activations


SETTINGS = VerifierTrainingSettings()


def train_verifier(job: TrainingJob, data: TrainingData, folder: Path, checkpoints: Path) -> None:
    """Write the verifier's files into `folder`, which must already hold the proposer."""
    recipe, spec = job.recipe, job.recipe.model.verifier
    is_residual, steps = spec.architecture in RESIDUAL_DESIGNS, recipe.steps(recipe.verifier_steps)
    network, start = _build_networks(job)
    first_layer = next(each for each in network.modules() if isinstance(each, nn.Conv2d))
    if has_colour_gain := spec.attributes and not start:
        register_parametrization(first_layer, "weight", ColourGain(SETTINGS.colour_gain))
    distillation = None
    if is_residual and data.features is not None:
        distillation = FeatureLoss(data.features, last_feature_layer(network))
    loss = VerifierLoss(job, start, distillation)
    pool = _fill_pool(job, data, folder, steps)
    schedule = (
        Schedule(steps, recipe.verifier_rate, FINE_TUNING.pull_to_start)
        if start
        else Schedule(steps, recipe.verifier_rate, muon=recipe.muon)
    )
    fit_to_patches(network, loss, pool, schedule, job.device, job.seed, checkpoints / "verifier.pt")
    if distillation:
        distillation.close()
    if has_colour_gain:
        remove_parametrizations(first_layer, "weight")
    fine_tuning.finish_fine_tuning(network, recipe.kept_change)
    if is_residual:
        count = min(SETTINGS.calibration_patches, steps * SETTINGS.batch)
        _, patches = pool.draw(np.random.default_rng(job.seed), count)
        export_int8(network, patches["pixels"], folder / spec.file)
    else:
        export_verifier(network, spec, folder)


def fit_to_patches(
    network: nn.Module,
    loss: Callable[[Tensor, Batch], Tensor],
    pool: PatchPool,
    schedule: Schedule,
    device_name: str,
    seed: int,
    checkpoint: Path,
) -> None:
    """Train `network` on batches from `pool`, and tell the pool which background fooled it.

    `loss` is given the network's outputs (patches, columns) and the batch. If it is a module, its
    own parameters are trained too.
    """
    device = torch.device(device_name)
    modules = nn.ModuleList([network, loss] if isinstance(loss, nn.Module) else [network])
    modules.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    columns = OutputColumns.of(pool.spec)

    def loss_at(step: int) -> Tensor:
        random = np.random.default_rng([seed, step, 1])
        pool.refresh(random)
        slots, patches = pool.draw(random)
        names = patches.dtype.names or ()
        batch = {name: torch.from_numpy(patches[name].copy()).to(device) for name in names}
        batch["pixels"] = batch["pixels"].permute(0, 3, 1, 2).float()
        with fast_precision(device):
            outputs = network(batch["pixels"]).float()
        scores = _own_class_logits(outputs.detach(), columns, batch).sigmoid()
        pool.remember_scores(slots, scores.cpu().numpy())
        return loss(outputs, batch)

    fit(modules, loss_at, schedule, checkpoint.stem, checkpoint)


class VerifierLoss(nn.Module):
    """The sum of the losses that apply to a job's verifier.

    `start` is the frozen network that a fine-tune is held to, and `distillation` the loss for
    predicting DINOv2's features. Either may be None.
    """

    def __init__(
        self, job: TrainingJob, start: nn.Module | None, distillation: FeatureLoss | None
    ) -> None:
        super().__init__()
        self._start, self._distillation = start, distillation
        self._has_renders = job.mesh is not None  # only renders have jersey labels
        self._columns = OutputColumns.of(job.recipe.model.verifier)
        start_model = job.start.manifest if job.start else job.recipe.model
        self._start_columns = OutputColumns.of(start_model.verifier)

    def forward(self, outputs: Tensor, batch: Batch) -> Tensor:
        columns, is_labelled = self._columns, batch["is_labelled"]
        labels = {name: values[is_labelled] for name, values in batch.items() if name != "pixels"}
        loss = _detection_loss(outputs[is_labelled], columns, labels)
        if self._has_renders and columns.jersey is not None:
            jersey = _masked_cross_entropy(outputs[:, columns.jersey], batch["jersey"])
            fallen = _masked_binary_cross_entropy(outputs[:, columns.fallen], batch["fallen"])
            loss = loss + SETTINGS.attribute_weight * (jersey + fallen)
        if columns.feet is not None:
            feet = _masked_binary_cross_entropy(outputs[:, columns.feet], batch["feet_cut_off"])
            loss = loss + SETTINGS.feet_weight * feet
        if self._start:
            with fast_precision(outputs.device):
                before = self._start(batch["pixels"]).float()
            now = outputs[:, _old_columns(self._start_columns, columns)]
            retention = fine_tuning.verifier_retention_loss(now, before, self._start_columns, batch)
            loss = loss + retention
        if self._distillation:
            loss = loss + SETTINGS.feature_weight * self._distillation(batch["tokens"])
        return loss


def _detection_loss(outputs: Tensor, columns: OutputColumns, labels: Batch) -> Tensor:
    """Teach the box to fit the object, and the score to say how well the predicted box fits."""
    is_refinable = labels["overlap"] >= SETTINGS.min_refinable_iou
    boxes, true_boxes = outputs[is_refinable][:, BOX], labels["box"][is_refinable]
    iou = paired_overlap(boxes, true_boxes)
    corner_error = (boxes - true_boxes).abs().mean(1)
    box_loss = (1 - iou + SETTINGS.corner_weight * corner_error).sum() / max(len(boxes), 1)
    is_robot = labels["class_id"][is_refinable] == ROBOT
    floor = torch.where(is_robot, SETTINGS.robot_iou_floor, SETTINGS.small_object_iou_floor)
    quality = torch.zeros_like(labels["overlap"])
    quality[is_refinable] = ((iou.detach() - floor) / SETTINGS.iou_span).clamp(0, 1)
    logits = _own_class_logits(outputs, columns, labels)
    score_loss = binary_cross_entropy_with_logits(logits, quality, reduction="sum")
    return SETTINGS.score_weight * score_loss / max(len(logits), 1) + SETTINGS.box_weight * box_loss


def _own_class_logits(outputs: Tensor, columns: OutputColumns, batch: Batch) -> Tensor:
    """Return each patch's logit (N,) for the class that it was proposed as."""
    score_columns = torch.tensor(columns.scores, device=outputs.device)
    return outputs.gather(1, score_columns[batch["class_id"], None])[:, 0]


def _masked_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean cross-entropy over the labels that are not UNKNOWN."""
    total = cross_entropy(logits, labels, ignore_index=UNKNOWN, reduction="sum")
    return total / (labels != UNKNOWN).sum().clamp(min=1)


def _masked_binary_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean binary cross-entropy over the labels that are not UNKNOWN."""
    known = labels != UNKNOWN
    total = binary_cross_entropy_with_logits(logits[known], labels[known].float(), reduction="sum")
    return total / known.sum().clamp(min=1)


def _old_columns(old: OutputColumns, new: OutputColumns) -> list[int]:
    """Return where each output of the layout `old` lies in the larger layout `new`."""
    old_end, new_end = (BOX.stop + len(each.scores) - 1 for each in (old, new))
    return [*range(old_end), *range(new_end, new_end + old.count - old_end)]


def _build_networks(job: TrainingJob) -> tuple[nn.Module, nn.Module | None]:
    """Return the network to train and, for a fine-tune, a frozen copy of the start model's."""
    spec = job.recipe.model.verifier
    torch.manual_seed(job.seed)
    fresh = build_verifier(spec, pretrained=job.start is None)
    if job.start is None:
        return fresh, None
    start_spec = job.start.manifest.verifier
    network = build_verifier(start_spec, pretrained=False)
    load_exported_weights(network, job.start.folder / start_spec.file)
    old_outputs = _old_columns(OutputColumns.of(start_spec), OutputColumns.of(spec))
    output_layer, rate = list(fresh.modules())[-1], job.recipe.verifier_rate
    return network, fine_tuning.prepare_for_fine_tuning(network, output_layer, old_outputs, rate)


def _fill_pool(job: TrainingJob, data: TrainingData, folder: Path, steps: int) -> PatchPool:
    """Cut the first patches, around the proposals of the proposer in `folder`."""
    model = job.recipe.model
    proposer = load_proposer(model.proposer, folder, len(model.labels))
    context = model.verifier.context + job.recipe.extra_context
    model = job.recipe.with_model(
        verifier=model.verifier.model_copy(update={"context": context})
    ).model
    learns_jerseys = job.mesh is not None and model.verifier.attributes
    settings = PatchSettings(
        line_up_chance=SETTINGS.line_up_chance * learns_jerseys,
        keeps_unlabelled=job.start is not None,
    )
    cutter = PatchCutter(data.scenes, proposer, model, settings)
    return PatchPool(cutter, SETTINGS.batch, steps, np.random.default_rng(job.seed))
