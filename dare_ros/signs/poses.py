"""Name the pose of a diver who shows no sign: swimming away, turning, or neither."""

from dare_ros.divers.findings import Diver
from dare_ros.signs.action import Prediction
from dare_ros.signs.tree import NONE

# Far off, a fish swims much as a diver does. So a pose is doubted unless the diver's score is
# this many times the detector's threshold.
CONFIDENT_SCORE_RATIO = 1.3


def pose_of(diver: Diver, threshold: float) -> Prediction:
    """Return a pose, or `none` for a diver who waits. `threshold` is the detector's."""
    if diver.is_turning:
        label = "turning_horizontally" if diver.prone > 0.5 else "turning_vertically"
        probability = max(diver.prone, 1 - diver.prone)
    else:
        facing_away = min(max(1 - diver.heading[0], 0), 1)
        label, probability = "free_swim", diver.prone * facing_away
    if diver.score < (confident_score := CONFIDENT_SCORE_RATIO * threshold):
        probability *= diver.score / confident_score
    probabilities = {label: probability, NONE: 1 - probability}
    best = label if probability > 0.5 else NONE
    return Prediction(best, probabilities[best], probabilities)
