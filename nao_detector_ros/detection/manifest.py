"""What a detector's model folder says about itself."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator

from nao_detector_ros.detection.classes import CLASS_NAMES
from nao_detector_ros.detection.sampling import Sampling
from onboard_common.models.folder import FileName, Manifest
from onboard_common.settings import Probability, Record

SHIPPED_MODELS = Path(__file__).parents[1] / "models"
MAX_PROPOSALS = 256

Side = Annotated[int, Field(ge=16, le=1024)]


class ProposerSpec(Record):
    """The first stage, which sees the whole frame shrunk to `width` x `height`."""

    file: FileName | None = None  # None selects the scanlines
    architecture: str = "scanlines"
    width: Side = 160
    height: Side = 120
    min_score: Probability = 0.05
    max_proposals: Annotated[int, Field(ge=1, le=MAX_PROPOSALS)] = 8


class VerifierSpec(Record):
    """The second stage, which sees a patch around each proposal."""

    file: FileName = "verifier.onnx"  # .onnx, or .npz for packed bits
    architecture: str
    patch_size: Side
    context: Annotated[float, Field(ge=1, le=4)] = 1.4
    margin: Annotated[float, Field(ge=0, le=0.25)] = 0.0  # more context, in frame widths a side
    passes: Annotated[int, Field(ge=1, le=4)] = 1
    classes: Annotated[int, Field(ge=1)] = 1  # of the first labels; others pass as proposed
    attributes: bool = False  # whether it tells the jersey, and if the robot has fallen


class DetectorManifest(Manifest):
    """Fields that format 1 lacks default to what its models do."""

    format_version: int = 2
    pipeline: Literal["nao_detector"] = "nao_detector"
    labels: tuple[str, ...] = CLASS_NAMES[:1]
    class_thresholds: dict[str, Probability] = Field(default_factory=dict)  # else `threshold`
    normalisation: Literal[
        "BGR 0-255; the networks standardise it", "BGR 0-255; the networks standardise each channel"
    ] = "BGR 0-255; the networks standardise it"
    sampling: Sampling = "four_taps"
    proposer: ProposerSpec
    verifier: VerifierSpec
    # The proposer's share in the final score and box: two estimates err less than either.
    proposer_share: Probability = 0.0

    @model_validator(mode="after")
    def _check_labels(self) -> "DetectorManifest":
        if not self.labels or self.labels != CLASS_NAMES[: len(self.labels)]:
            raise ValueError(f"labels must be the first of {', '.join(CLASS_NAMES)}")
        if unknown := set(self.class_thresholds) - set(self.labels):
            raise ValueError(f"class_thresholds: {min(unknown)} is not among the labels")
        if (verifier := self.verifier).classes > len(self.labels):
            raise ValueError("the verifier has more classes than there are labels")
        if verifier.file.endswith(".npz") and (verifier.classes > 1 or verifier.attributes):
            raise ValueError("an XNOR verifier finds robots and nothing more")
        return self

    def threshold_of(self, label: str) -> float:
        return self.class_thresholds.get(label, self.threshold)

    def files(self) -> set[str]:
        verifier = Path(self.verifier.file)
        parts = float_files(verifier) if verifier.suffix == ".npz" else ()
        return {str(file) for file in (self.proposer.file, verifier, *parts) if file}


def float_files(path: Path) -> tuple[Path, Path]:
    """The first and last layers that lie beside an XNOR verifier's packed bits."""
    return path.with_suffix(".first.onnx"), path.with_suffix(".last.onnx")


def find_model(name_or_path: str | Path) -> Path:
    """A shipped model's name means that model; write `./fast` for a folder of the same name."""
    if isinstance(name_or_path, str) and name_or_path in shipped_names():
        return SHIPPED_MODELS / name_or_path
    return Path(name_or_path).expanduser()


def shipped_names() -> list[str]:
    return sorted(folder.name for folder in SHIPPED_MODELS.iterdir())
