"""Which frames led to a refusal.

It is worked out from the frames and the status alone, so that it holds for a recorded bag too.
"""

import re
from collections.abc import Sequence

from dare_ros.caddian.reports import Refusal, Status
from dare_ros.dive_log import reason_of
from dare_ros.review.glimpses import Glimpse, Stretch

LOST_WITHIN = 2.0  # seconds before the refusal

EXPLANATIONS = {
    Refusal.GRAMMAR: "The signs make no message. If the marked one is misread, teach the model it.",
    Refusal.LIMIT: "The message asks for more than the limits allow.",
    Refusal.UNCLEAR_SIGN: "The frames were too few or too doubtful to rule out another message.",
    Refusal.TIMEOUT: "The diver neither went on nor confirmed in time.",
    Refusal.CAMERA_GAP: "A sign could have been shown while nothing was seen.",
    Refusal.BAD_STAMPS: "Signs are timed by the images' stamps, so check the camera's clock.",
    Refusal.NOT_READY: "Signing was under way before, so this could be the tail of a message.",
    Refusal.CANCELLED: "An operator or a program cancelled it.",
}


def cause(status: Status, attempt: Sequence[Stretch], latest: Sequence[Glimpse]) -> Stretch:
    """`latest` ends with the frame of the refusal, as `attempt` does."""
    signs = [each for each in attempt if not each.middle.is_rest]
    if status.refusal in (Refusal.CAMERA_GAP, Refusal.BAD_STAMPS):
        return Stretch(_around_gap(latest))
    if status.refusal in (Refusal.TIMEOUT, Refusal.CANCELLED) or not signs:
        return attempt[-1]
    words = re.split(r"[\s,:;]+", reason_of(status))
    if status.refusal == Refusal.UNCLEAR_SIGN:
        doubtful = sorted((each for each in signs if each.is_doubtful), key=lambda s: -s.seconds)
        named = [each for each in (*doubtful, *reversed(signs)) if each.middle.label in words]
        return (named or doubtful or signs[-1:])[0]
    # The status holds the signs as far as they were in order, so the next is at fault.
    rest = iter(signs)
    for label in status.signs:
        next((each for each in rest if each.middle.label == label), None)
    later = list(rest)
    named = [each for each in later if each.middle.label == words[-1]]
    return (named or [each for each in later if not each.is_doubtful] or later or signs[-1:])[0]


def _around_gap(frames: Sequence[Glimpse]) -> list[Glimpse]:
    """The frame before the camera's gap, or the last with a diver who left; and the latest."""
    *earlier, now = frames
    recent = [each for each in earlier if now.seconds - each.seconds <= LOST_WITHIN]
    return [*([each for each in recent if each.in_view - now.in_view] or earlier)[-1:], now]
