"""How each kind of model is built and how long it trains."""

from dataclasses import dataclass, replace
from typing import Any

from nao_detector_ros.detection.classes import CLASS_NAMES
from nao_detector_ros.detection.manifest import DetectorManifest, ProposerSpec, VerifierSpec

UNCALIBRATED_THRESHOLD = 0.5
MAX_PROPOSALS = 32  # 13 other robots, a ball and the posts, and as many again that are none


@dataclass(frozen=True)
class DetectorRecipe:
    model: DetectorManifest  # with all the classes and attributes that its networks could learn
    proposer_steps: int
    verifier_steps: int
    proposer_rate: float = 6e-3
    verifier_rate: float = 4e-3
    muon: bool = True
    # Labels are mostly loose. A verifier that learnt with more context than it gets draws tighter.
    extra_context: float = 0.0
    effort: float = 1.0

    def steps(self, at_full_effort: int) -> int:
        return max(round(at_full_effort * self.effort), 1)

    def with_model(self, **fields: Any) -> "DetectorRecipe":
        return replace(self, model=self.model.model_copy(update=fields))

    def with_verifier(self, verifier: VerifierSpec) -> "DetectorRecipe":
        """A verifier chosen by name checks robots, and tells nothing more of them."""
        return replace(self, muon=False, extra_context=0.0).with_model(verifier=verifier)

    @classmethod
    def continuing(cls, start: DetectorManifest) -> "DetectorRecipe":
        """A short, gentle run that adapts a trained model to new frames."""
        return cls(start, 1500, 1500, 2e-4, 2e-4, muon=False)


def _two_networks(
    thumbnail: tuple[int, int], min_score: float, verifier: VerifierSpec, **fields: Any
) -> DetectorManifest:
    return DetectorManifest(
        threshold=UNCALIBRATED_THRESHOLD,
        labels=CLASS_NAMES,
        sampling="bilinear",
        proposer=ProposerSpec(
            file="proposer.onnx",
            architecture="pyramid",
            width=thumbnail[0],
            height=thumbnail[1],
            min_score=min_score,
            max_proposals=MAX_PROPOSALS,
        ),
        verifier=verifier,
        proposer_share=0.3,
    ).model_copy(update=fields)


def _residual(architecture: str, patch_size: int, classes: int) -> VerifierSpec:
    return VerifierSpec(
        architecture=architecture,
        patch_size=patch_size,
        context=1.1,
        margin=0.012,
        classes=classes,
        attributes=True,
    )


_RESNET = VerifierSpec(architecture="resnet18", patch_size=64, passes=2)
RECIPES = {
    "default": DetectorRecipe(
        _two_networks((256, 192), 0.2, _residual("residual-large", 48, 3)),
        proposer_steps=36000,
        verifier_steps=48000,
        extra_context=0.1,
    ),
    "fast": DetectorRecipe(
        _two_networks((160, 128), 0.25, _residual("residual-small", 32, 1), proposer_share=0.1),
        proposer_steps=48000,
        verifier_steps=14000,
        extra_context=0.1,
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
    # Too slow for a robot: it labels frames for the others.
    "teacher": DetectorRecipe(
        _two_networks((256, 192), 0.1, _RESNET, labels=CLASS_NAMES[:1]),
        proposer_steps=2500,
        verifier_steps=900,
        verifier_rate=6e-4,
        muon=False,
    ),
}
