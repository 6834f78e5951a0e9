"""The inputs of one training run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.training.recipes import DetectorRecipe
from onboard_common.training.detection.labels import LabelledFrame


@dataclass(frozen=True)
class TrainingJob:
    """Everything that `train_model` needs.

    Attributes:
        recipe: The model to build, and how long to train it.
        frames: Labelled frames of a NAO's cameras. Some are held back from training.
        validation: Labelled frames that only score a fine-tuned model against its start.
        other_views: Frames of any camera, in which only the robots are labelled.
        unlabelled: Frames for the teacher to label.
        teacher: A model that labels what is unlabelled, or "dinov2" to train one.
        mesh: The NAO's 3D model, from which robots are rendered.
        booster: The MuJoCo file of a Booster humanoid, from which a few more are rendered.
        start: The model to fine-tune. None trains from random weights.
        backbone: A model from whose proposer a new model's proposer starts.
        new_classes: Names of labelled classes to learn besides those of the recipe.
        cache: A folder that keeps the renders and DINOv2's features for later runs.
        command: The command line, for the manifest.
        credits: The sources of the data, for the manifest.
    """

    recipe: DetectorRecipe
    frames: list[LabelledFrame]
    validation: list[LabelledFrame] = field(default_factory=list)
    other_views: list[LabelledFrame] = field(default_factory=list)
    unlabelled: list[LabelledFrame] = field(default_factory=list)
    teacher: Detector | Literal["dinov2"] | None = None
    mesh: Path | None = None
    booster: Path | None = None
    start: Detector | None = None
    backbone: Detector | None = None
    new_classes: tuple[str, ...] = ()
    cache: Path | None = None
    device: str = "cpu"
    seed: int = 0
    command: str = ""
    credits: list[str] = field(default_factory=list)

    def identity(self) -> list[object]:
        """Return all that the weights depend on, so that only the same job resumes a checkpoint."""
        sources = (self.start, self.backbone, self.teacher)
        models = [getattr(each, "manifest", each) for each in sources]
        labels = [
            (frame.path, frame.objects.xyxy.tolist(), frame.objects.class_id.tolist())
            for frame in self.frames + self.other_views + self.unlabelled
        ]
        meshes = [self.mesh, self.booster]
        return [self.recipe, *models, *meshes, self.new_classes, self.seed, *labels]
