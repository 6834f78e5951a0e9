"""The paper's reader: the bi-channel CNN and its tree see whole frames."""

from pathlib import Path

from dare_ros.divers.in_view import InView
from dare_ros.signs.action import Reading
from dare_ros.signs.manifest import DiverManifest
from dare_ros.signs.tree_networks import TreeNetworks
from dare_ros.signs.views import prepare_views
from onboard_common.arrays import Array
from onboard_common.images.frames import Frame


class FrameReader:
    def __init__(self, folder: Path, manifest: DiverManifest) -> None:
        self._architecture = manifest.architecture
        self.networks = TreeNetworks(folder, manifest)

    def features(self, left: Frame, right: Frame | None) -> Array:
        """Both views' features joined, (1, width). The views run as one batch."""
        views = prepare_views(left, right, self._architecture.views, self._architecture.input_size)
        return self.networks.features(views).reshape(1, -1)

    def read(self, left: Frame, right: Frame | None, view: InView) -> list[Reading]:
        return [Reading(self.networks.predict(self.features(left, right)))]
