"""Find a diver model by its name, and bring one of an earlier format up to date as it loads."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from dare_ros.signs.manifest import DETECTOR_FILE, DiverManifest, HandsRecord
from dare_ros.signs.tree import PAPER_TREE, POSES
from onboard_common.models.folder import load_manifest

SHIPPED_MODELS = Path(__file__).parents[1] / "models"
DEFAULT_MODEL = SHIPPED_MODELS / "default"
FAST_MODEL = SHIPPED_MODELS / "fast"
SCUBA_MODEL = SHIPPED_MODELS / "scuba"


def model_folder(name: str) -> Path:
    """Return the folder that a user's `model` names: a shipped model, or a path."""
    shipped = {
        "": DEFAULT_MODEL,
        "default": DEFAULT_MODEL,
        "fast": FAST_MODEL,
        "scuba": SCUBA_MODEL,
    }
    return shipped.get(name) or Path(name).expanduser()


@dataclass(frozen=True)
class Model:
    """A model folder with its manifest. Its detector may lie in another folder."""

    folder: Path
    manifest: DiverManifest
    detector_file: Path  # it exists if the manifest has a detector

    def copy_sign_reader(self, target: Path) -> None:
        """Copy every network but the detector into another folder."""
        for name in self.manifest.files() - {DETECTOR_FILE}:
            shutil.copyfile(self.folder / name, target / name)


def load_model(folder: Path) -> Model:
    """Read a model folder of any released format. The folder is never changed.

    A hand model of format 1 has a locator of gloves, which knows no divers. It keeps its features,
    tree and threshold, and the shipped detector finds the hands for it.
    """
    manifest = load_manifest(folder, DiverManifest)
    if manifest.shares_detector:
        shipped = load_model(DEFAULT_MODEL)
        manifest = manifest.model_copy(update={"detector": shipped.manifest.detector})
        return Model(folder, manifest, shipped.detector_file)
    if not manifest.locator:
        return Model(folder, manifest, folder / DETECTOR_FILE)
    shipped, signs = load_model(DEFAULT_MODEL), manifest.tree.labels
    hands = HandsRecord(
        margin=1,
        paired=manifest.locator.paired,
        any_hand=not set(signs) <= set(PAPER_TREE.labels),
        close_ups=True,
        needs_colour=True,
    )
    changes = {
        "locator": None,
        "detector": shipped.manifest.detector,
        "hands": hands,
        "credits": list(dict.fromkeys(manifest.credits + shipped.manifest.credits)),
        "labels": [*signs, *(pose for pose in POSES if pose not in signs)],
    }
    return Model(folder, manifest.model_copy(update=changes), shipped.detector_file)
