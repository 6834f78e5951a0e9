"""How each kind of model is built and how long it trains."""

from dataclasses import dataclass, replace

from nao_detector_ros.detection.manifest import DetectorManifest, ProposerSpec, VerifierSpec


@dataclass(frozen=True)
class Recipe:
    proposer: ProposerSpec
    verifier: VerifierSpec
    proposer_steps: int
    verifier_steps: int
    proposer_share: float
    proposer_rate: float = 4e-3
    verifier_rate: float = 4e-3

    def with_effort(self, effort: float) -> "Recipe":
        return replace(
            self,
            proposer_steps=max(round(self.proposer_steps * effort), 1),
            verifier_steps=max(round(self.verifier_steps * effort), 1),
        )

    @classmethod
    def continuing(cls, start: DetectorManifest) -> "Recipe":
        """A short, gentle run that adapts a trained model to new frames."""
        return cls(start.proposer, start.verifier, 1500, 1500, start.proposer_share, 2e-4, 2e-4)


def _network(
    architecture: str, width: int, height: int, max_proposals: int, min_score: float
) -> ProposerSpec:
    return ProposerSpec(
        file="proposer.onnx",
        architecture=architecture,
        width=width,
        height=height,
        max_proposals=max_proposals,
        min_score=min_score,
    )


RECIPES = {
    "default": Recipe(
        _network("grid", 192, 144, 6, 0.2),
        VerifierSpec(architecture="residual", patch_size=40),
        proposer_steps=5000,
        verifier_steps=8000,
        proposer_share=0.4,
    ),
    "fast": Recipe(
        _network("grid-small", 128, 96, 5, 0.25),
        VerifierSpec(architecture="residual-small", patch_size=32),
        proposer_steps=14000,
        verifier_steps=10000,
        proposer_share=0.4,
    ),
    "scanlines": Recipe(
        ProposerSpec(architecture="scanlines", max_proposals=48),
        VerifierSpec(architecture="minisqueezenet4", patch_size=24, passes=2),
        proposer_steps=0,
        verifier_steps=10000,
        proposer_share=0.0,
        verifier_rate=1e-2,
    ),
    # Too slow for a robot: it labels frames for the others.
    "teacher": Recipe(
        _network("grid", 192, 144, 12, 0.1),
        VerifierSpec(architecture="resnet18", patch_size=64, passes=2),
        proposer_steps=2500,
        verifier_steps=900,
        proposer_share=0.25,
        verifier_rate=6e-4,
    ),
}
