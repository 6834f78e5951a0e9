"""Run the feature network on the crop of one hand, and improve the hand's box from its answer."""

import math
from dataclasses import replace
from pathlib import Path

from dare_ros.divers.findings import RaisedHand
from dare_ros.signs.crops import FRAMING, crop_upright, reframed, window_around
from dare_ros.signs.manifest import FRAMING_FILE, PRESENCE_FILE, HandsRecord
from onboard_common.arrays import Array
from onboard_common.images.contrast import normalise_contrast
from onboard_common.models.onnx_network import OnnxNetwork

MAX_FRAMING_ERROR = 0.08  # a crop that is off by more than this share of its side is cut again


class HandFeatures:
    """The feature network of a hand model, which takes crops of `side` by `side` pixels."""

    def __init__(self, network: OnnxNetwork, side: int, folder: Path, record: HandsRecord) -> None:
        self._network = network
        self._side = side
        self._margin = record.margin
        self._framing = OnnxNetwork(folder / FRAMING_FILE) if record.reframes else None
        if self._framing:
            self._framing.expect(network.output_shape, (FRAMING,))
        # A model that judges hands has a tight crop, so one step may not find a missed finger.
        self._max_recuts = record.reframes * (2 if record.judges_hands else 1)
        self._presence = OnnxNetwork(folder / PRESENCE_FILE) if record.judges_hands else None
        if self._presence:
            self._presence.expect(network.output_shape, (1,))

    def of(self, picture: Array, hand: RaisedHand, disparity: float = 0) -> Array:
        """Return the features, shape (1, width), of a hand that is turned upright by its axis.

        For the right view, `disparity` moves the box that many pixels to the left.
        """
        x0, y0, x1, y1 = hand.box
        window = window_around((x0 - disparity, y0, x1 - disparity, y1), self._margin)
        crop = crop_upright(picture, window, self._side, hand.roll)
        return self._network(normalise_contrast(crop)[None])

    def presence(self, features: Array) -> float | None:
        """Return the probability that the crop of `features` shows a hand, if the model tells."""
        return self._presence(features).item() if self._presence else None

    def centred(
        self, picture: Array, hand: RaisedHand, features: Array
    ) -> tuple[RaisedHand, Array]:
        """Return the hand with a better box and its features, or both as given if that box is good.

        The detector sees a finger as two pixels, and often leaves dark ones out of its box.
        """
        for _ in range(self._max_recuts):
            assert self._framing
            x, y, log_growth = framing = self._framing(features)[0].tolist()
            # Each edge of the crop moves by half of its growth.
            if math.hypot(x, y, log_growth / 2) < MAX_FRAMING_ERROR:
                break
            hand = replace(hand, box=reframed(hand.box, self._margin, hand.roll, framing))
            features = self.of(picture, hand)
        return hand, features
