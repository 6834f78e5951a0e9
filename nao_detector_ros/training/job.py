"""All that a training run is given."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from nao_detector_ros.detection.detector import Detector
from nao_detector_ros.training.recipes import DetectorRecipe
from onboard_common.training.detection.labels import LabelledFrame


@dataclass(frozen=True)
class Job:
    recipe: DetectorRecipe
    frames: list[LabelledFrame]  # some of these are held back to set the thresholds
    other_views: list[LabelledFrame] = field(default_factory=list)
    unlabelled: list[LabelledFrame] = field(default_factory=list)
    teacher: Detector | Literal["dinov2"] | None = None
    mesh: Path | None = None
    start: Detector | None = None
    cache: Path | None = None  # for the teacher's features and the renders
    device: str = "cpu"
    seed: int = 0
    command: str = ""
    credits: list[str] = field(default_factory=list)

    def identity(self) -> list[object]:
        """All that the result depends on."""
        models = [getattr(each, "manifest", each) for each in (self.start, self.teacher)]
        frames = self.frames + self.other_views + self.unlabelled
        labels = [(f.path, f.objects.xyxy.tolist(), f.objects.class_id.tolist()) for f in frames]
        return [self.recipe, *models, self.mesh, self.seed, *labels]
