"""The DARE paper's reader, in which the bi-channel CNN and its tree see whole frames."""

from pathlib import Path

from dare_ros.divers.findings import InView
from dare_ros.signs.action import Reading
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.tree_networks import TreeNetworks
from dare_ros.signs.views import prepare_views
from onboard_common.arrays import Array
from onboard_common.images.frames import Frame


class FrameReader:
    """Gives one label for a whole stereo pair. It needs no detector."""

    def __init__(self, folder: Path, manifest: DiverManifest) -> None:
        self._architecture = manifest.architecture
        self.networks = TreeNetworks(folder, manifest)

    def features(self, left: Frame, right: Frame | None) -> Array:
        """Return the features of both views, joined to the shape (1, width)."""
        views = prepare_views(left, right, self._architecture.views, self._architecture.input_size)
        return self.networks.features(views).reshape(1, -1)

    def read(self, left: Frame, right: Frame | None, view: InView) -> list[Reading]:
        """Return the one reading of the pair. `view` is not used."""
        return [Reading(self.networks.predict(self.features(left, right)))]
