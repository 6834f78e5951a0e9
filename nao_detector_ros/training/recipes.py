"""The recipes that `nao-detector train --recipe` offers: which networks, trained for how long."""

from dataclasses import dataclass, replace
from typing import Any

from nao_detector_ros.detection.classes import CLASS_NAMES
from nao_detector_ros.detection.manifest import DetectorManifest, ProposerSpec, VerifierSpec

UNCALIBRATED_THRESHOLD = 0.5
MAX_PROPOSALS = 32  # for 13 other robots, a ball and the posts, and as many false proposals
LOOSE_LABEL_CONTEXT = 0.1  # the `extra_context` that suits boxes which people drew quickly


@dataclass(frozen=True)
class FineTuningSettings:
    """How `train --from` adapts a trained model."""

    # Each network's steps for a labelled frame, and their bounds. Raising them fits the new frames
    # more closely, takes longer, and forgets more.
    steps_a_frame: int = 15
    min_steps: int = 300
    max_proposer_steps: int = 400
    max_verifier_steps: int = 1200
    learning_rate: float = 2e-4  # raising it acts as more steps do
    # The share of each weight's change that is kept at the end. Raising it fits the new frames more
    # closely, and loses more robots at other venues.
    kept_change: float = 0.5
    # From this many frames there is less risk of forgetting. So the whole change is kept, and the
    # verifier learns faster.
    large_set_frames: int = 1000
    large_set_verifier_rate: float = 8e-4
    new_output_rate: float = 2e-2  # for the last layer's new outputs, which start from nothing
    # AdamW's weight decay, which here pulls each weight toward its value in the start model.
    # Raising it forgets less, and learns less.
    pull_to_start: float = 5.0
    # The weights of the losses that hold unlabelled outputs to the start model's. Raising them
    # forgets less of those outputs, and leaves less freedom for the labelled ones.
    proposer_retention: float = 1.0
    verifier_retention: float = 1.0
    attribute_retention: float = 0.5


FINE_TUNING = FineTuningSettings()


@dataclass(frozen=True)
class DetectorRecipe:
    """A model's design and its training schedule.

    Attributes:
        model: The manifest, with every class and output that the networks could learn. Training
            drops those that the data cannot teach.
        proposer_steps: The proposer's optimiser steps at an effort of 1.
        verifier_steps: The same for the verifier.
        proposer_rate: The proposer's peak learning rate.
        verifier_rate: The same for the verifier.
        muon: Whether the verifier's hidden layers use the Muon optimiser in place of AdamW.
        extra_context: Added to the verifier's `context` in training only. The verifier then draws
            boxes that are tighter than the labels, by about this share.
        kept_change: The share of a fine-tune's change to the weights that is kept.
        effort: Multiplies the steps.
    """

    model: DetectorManifest
    proposer_steps: int
    verifier_steps: int
    proposer_rate: float = 6e-3
    verifier_rate: float = 4e-3
    muon: bool = True
    extra_context: float = 0.0
    kept_change: float = 1.0
    effort: float = 1.0

    def steps(self, at_full_effort: int) -> int:
        """Scale a number of steps by the effort."""
        return max(round(at_full_effort * self.effort), 1)

    def with_model(self, **fields: Any) -> "DetectorRecipe":
        """Return a copy with these fields of the manifest changed."""
        return replace(self, model=self.model.model_copy(update=fields))

    def with_verifier(self, verifier: VerifierSpec) -> "DetectorRecipe":
        """Return a copy with another verifier, and without the tuning that suited the old one."""
        return replace(self, muon=False, extra_context=0.0).with_model(verifier=verifier)

    @classmethod
    def fine_tuning(cls, start: DetectorManifest, frame_count: int) -> "DetectorRecipe":
        """Return the short, gentle schedule that adapts `start` to `frame_count` new frames."""
        settings = FINE_TUNING
        steps = max(settings.steps_a_frame * frame_count, settings.min_steps)
        is_large = frame_count >= settings.large_set_frames
        return cls(
            start,
            proposer_steps=min(steps, settings.max_proposer_steps),
            verifier_steps=min(steps, settings.max_verifier_steps),
            proposer_rate=settings.learning_rate,
            verifier_rate=settings.large_set_verifier_rate if is_large else settings.learning_rate,
            muon=False,
            kept_change=1.0 if is_large else settings.kept_change,
        )


def _network_proposer(architecture: str, width: int, height: int, min_score: float) -> ProposerSpec:
    return ProposerSpec(
        file="proposer.onnx",
        architecture=architecture,
        width=width,
        height=height,
        min_score=min_score,
        max_proposals=MAX_PROPOSALS,
    )


def _residual_verifier(
    architecture: str, patch_size: int, margin: float, classes: int
) -> VerifierSpec:
    return VerifierSpec(
        architecture=architecture,
        patch_size=patch_size,
        context=1.1,
        margin=margin,
        classes=classes,
        attributes=True,
        feet=True,
    )


RECIPES = {
    "default": DetectorRecipe(
        DetectorManifest(
            threshold=UNCALIBRATED_THRESHOLD,
            labels=CLASS_NAMES,
            sampling="bilinear",
            proposer=_network_proposer("deep-pyramid", 320, 240, min_score=0.2),
            verifier=_residual_verifier("residual-large", patch_size=48, margin=0.02, classes=3),
            proposer_share=0.3,
        ),
        proposer_steps=26000,
        verifier_steps=30000,
        extra_context=LOOSE_LABEL_CONTEXT,
    ),
    "fast": DetectorRecipe(
        DetectorManifest(
            threshold=UNCALIBRATED_THRESHOLD,
            labels=CLASS_NAMES,
            sampling="nearest",
            proposer=_network_proposer("deep-pyramid-light", 160, 128, min_score=0.25),
            verifier=_residual_verifier("residual-small", patch_size=32, margin=0.012, classes=1),
            proposer_share=0.1,
        ),
        proposer_steps=10000,
        verifier_steps=10000,
        extra_context=LOOSE_LABEL_CONTEXT,
    ),
    "scanlines": DetectorRecipe(
        DetectorManifest(
            threshold=UNCALIBRATED_THRESHOLD,
            proposer=ProposerSpec(architecture="scanlines", max_proposals=48),
            verifier=VerifierSpec(architecture="minisqueezenet4", patch_size=24, passes=2),
        ),
        proposer_steps=0,
        verifier_steps=10000,
        verifier_rate=1e-2,
        muon=False,
    ),
    # This one is too slow for a robot. It labels frames for the others.
    "teacher": DetectorRecipe(
        DetectorManifest(
            threshold=UNCALIBRATED_THRESHOLD,
            sampling="bilinear",
            proposer=_network_proposer("pyramid", 256, 192, min_score=0.1),
            verifier=VerifierSpec(architecture="resnet18", patch_size=64, passes=2),
            proposer_share=0.3,
        ),
        proposer_steps=2500,
        verifier_steps=900,
        verifier_rate=6e-4,
        muon=False,
    ),
}
