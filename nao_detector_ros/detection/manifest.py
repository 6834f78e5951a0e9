"""The `manifest.json` of a NAO model, and where the shipped models are."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator

from nao_detector_ros.detection.classes import CLASS_NAMES
from nao_detector_ros.detection.sampling import Sampling
from onboard_common.models.folder import FileName, Manifest
from onboard_common.settings import Probability, Record

SHIPPED_MODELS = Path(__file__).parents[1] / "models"
MARKINGS_FILE = "markings.onnx"
MAX_PROPOSALS = 256
CLASS_NAME_PATTERN = r"^[a-z][a-z0-9_]{0,39}$"

Side = Annotated[int, Field(ge=16, le=1024)]
ClassName = Annotated[str, Field(pattern=CLASS_NAME_PATTERN)]


class ProposerSpec(Record):
    """The first stage, which finds rough boxes in a thumbnail of the whole frame.

    Attributes:
        file: The network's file. None selects the scanlines, which need no network.
        architecture: The network's design, by which training rebuilds it.
        width: The thumbnail's width in pixels.
        height: The thumbnail's height in pixels.
        min_score: The score that a proposal needs. Raising it saves time and misses more.
        max_proposals: The most proposals in a frame. It bounds the time of the slowest frame.
    """

    file: FileName | None = None
    architecture: str = "scanlines"
    width: Side = 160
    height: Side = 120
    min_score: Probability = 0.05
    max_proposals: Annotated[int, Field(ge=1, le=MAX_PROPOSALS)] = 8


class VerifierSpec(Record):
    """The second stage, which scores and refines each proposal from a patch around it.

    Attributes:
        file: The network's file: `.onnx`, or `.npz` for the packed bits of an XNOR network.
        architecture: The network's design, by which training rebuilds it.
        patch_size: The side of the square patch in pixels.
        context: The size of the patch's window, as a multiple of the proposal's size.
        margin: Further room on each side of the window, in frame widths.
        passes: How often the network runs, each time on the box that it returned before.
        classes: How many of the model's labels it verifies. Later classes pass as proposed.
        attributes: Whether it predicts a robot's jersey, and whether the robot has fallen.
        feet: Whether it predicts that a robot's feet are below the frame's bottom edge.
    """

    file: FileName = "verifier.onnx"
    architecture: str
    patch_size: Side
    context: Annotated[float, Field(ge=1, le=4)] = 1.4
    margin: Annotated[float, Field(ge=0, le=0.25)] = 0.0
    passes: Annotated[int, Field(ge=1, le=4)] = 1
    classes: Annotated[int, Field(ge=1)] = 1
    attributes: bool = False
    feet: bool = False

    @property
    def is_xnor(self) -> bool:
        return self.file.endswith(".npz")


class DetectorManifest(Manifest):
    """Everything that is needed to run a model's networks.

    Format 2 added balls, goal posts, jerseys and postures. Format 3 added `verifier.feet`, the
    markings and a team's own classes. The default of each field is what the models before it did.

    Attributes:
        labels: The class names by `class_id`. The built-in classes come first, in their order.
        class_thresholds: The score that each class needs. Other classes use `threshold`.
        sampling: How thumbnails and patches are interpolated.
        proposer_share: The proposer's weight in the final score and box. A blend of the two
            stages errs less than either does.
        markings: The file of the network that finds the field's markings, if the model has one.
    """

    format_version: int = 3
    pipeline: Literal["nao_detector"] = "nao_detector"
    labels: tuple[ClassName, ...] = CLASS_NAMES[:1]
    class_thresholds: dict[str, Probability] = Field(default_factory=dict)
    normalisation: Literal[
        "BGR 0-255; the networks standardise it", "BGR 0-255; the networks standardise each channel"
    ] = "BGR 0-255; the networks standardise it"
    sampling: Sampling = "four_taps"
    proposer: ProposerSpec
    verifier: VerifierSpec
    proposer_share: Probability = 0.0
    markings: FileName | None = None

    @model_validator(mode="after")
    def _check_labels(self) -> "DetectorManifest":
        built_in, verifier = self.labels[: len(CLASS_NAMES)], self.verifier
        if not built_in or built_in != CLASS_NAMES[: len(built_in)]:
            raise ValueError(f"labels must begin with the first of {', '.join(CLASS_NAMES)}")
        if len(set(self.labels)) < len(self.labels):
            raise ValueError("labels must differ from each other")
        if unknown := set(self.class_thresholds) - set(self.labels):
            raise ValueError(f"class_thresholds: {min(unknown)} is not among the labels")
        if verifier.classes > len(self.labels):
            raise ValueError("the verifier has more classes than there are labels")
        if verifier.is_xnor and (verifier.classes > 1 or verifier.attributes or verifier.feet):
            raise ValueError("an XNOR verifier finds robots and nothing more")
        return self

    def threshold_of(self, label: str) -> float:
        """Return the score that a detection of this class needs to be reported."""
        return self.class_thresholds.get(label, self.threshold)

    def files(self) -> set[str]:
        verifier = Path(self.verifier.file)
        float_layers = float_files(verifier) if self.verifier.is_xnor else ()
        files = (self.proposer.file, verifier, *float_layers, self.markings)
        return {str(file) for file in files if file}


def float_files(path: Path) -> tuple[Path, Path]:
    """Return the files of the first and last layers that go with an XNOR verifier's `.npz`."""
    return path.with_suffix(".first.onnx"), path.with_suffix(".last.onnx")


def find_model(name_or_path: str | Path) -> Path:
    """Return a model's folder. A shipped name wins, so write `./fast` for a folder of that name."""
    if isinstance(name_or_path, str) and name_or_path in shipped_names():
        return SHIPPED_MODELS / name_or_path
    return Path(name_or_path).expanduser()


def shipped_names() -> list[str]:
    """Return the names of the models that come with the package."""
    return sorted(folder.name for folder in SHIPPED_MODELS.iterdir())
