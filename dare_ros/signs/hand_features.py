"""What the feature network makes of one hand, and where in its crop it finds it."""

import math
from dataclasses import replace
from pathlib import Path

from dare_ros.divers.in_view import RaisedHand
from dare_ros.signs.crops import FRAMING, crop_upright, reframed, window_around
from dare_ros.signs.manifest import FRAMING_FILE, HandsRecord
from onboard_common.arrays import Array
from onboard_common.images.contrast import normalise_contrast
from onboard_common.models.onnx_network import OnnxNetwork

WELL_OFF = 0.08  # of a crop's side


class HandFeatures:
    def __init__(self, network: OnnxNetwork, side: int, folder: Path, record: HandsRecord) -> None:
        self._network, self._side, self._margin = network, side, record.margin
        self._framing = OnnxNetwork(folder / FRAMING_FILE) if record.reframes else None
        if self._framing:
            self._framing.expect(network.output_shape, (FRAMING,))

    def of(self, picture: Array, hand: RaisedHand, shift: float = 0) -> Array:
        """(1, width), of the hand upright by its diver's axis and freed of haze."""
        x0, y0, x1, y1 = hand.box
        window = window_around((x0 - shift, y0, x1 - shift, y1), self._margin)
        crop = crop_upright(picture, window, self._side, hand.roll)
        return self._network(normalise_contrast(crop)[None])

    def centred(self, hand: RaisedHand, features: Array) -> RaisedHand | None:
        """With a better box, if the crop of those features was well off.

        The detector sees a finger as two pixels, and often leaves dark ones out of its box.
        """
        x, y, growth = framing = self._framing(features)[0].tolist() if self._framing else [0] * 3
        if math.hypot(x, y, growth / 2) < WELL_OFF:
            return None
        return replace(hand, box=reframed(hand.box, self._margin, hand.roll, framing))
