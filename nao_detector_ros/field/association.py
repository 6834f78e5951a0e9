"""Data association: decide which measurement of a frame belongs to which track."""

import numpy as np

from nao_detector_ros.field.track import UNKNOWN_CODE, Track
from nao_detector_ros.field.tracker_settings import TrackerSettings
from onboard_common.arrays import Array
from onboard_common.detection.matching import match_greedily


def associate(
    tracks: list[Track],
    points: Array,
    noises: Array,
    jerseys: Array,
    measurement_matrix: Array,
    settings: TrackerSettings,
) -> dict[int, Track]:
    """Return the track of each measurement that matches one, by the measurement's index.

    The M measurements are `points` (M, 2), their covariances `noises` (M, 2, 2) and their
    `jerseys` (M,). `measurement_matrix` (2, 4) maps a track's state to the point that it predicts.

    A pair's cost is its negative log-likelihood, doubled: the squared Mahalanobis distance plus
    the log-determinant of the covariance. The second term keeps an uncertain track, which is near
    everything by Mahalanobis distance, from taking the measurement of a precise track. The
    cheapest pair is matched first, then the cheapest of the rest, and so on.
    """
    if not tracks:
        return {}
    mahalanobis_squared, log_determinant = _compare_positions(
        tracks, points, noises, measurement_matrix, settings
    )
    cost: Array = mahalanobis_squared + log_determinant
    cost += settings.jersey_mismatch_cost * _jerseys_differ(jerseys, tracks)
    is_allowed = (mahalanobis_squared < settings.max_mahalanobis_squared) & (
        cost < settings.new_track_cost
    )
    # Otherwise a tentative track beside a confirmed one would take every other measurement of
    # that robot, and both would live on.
    cost += [0 if track.is_confirmed else settings.tentative_track_cost for track in tracks]
    pairs = [(cost[row, column], row, column) for row, column in np.argwhere(is_allowed).tolist()]
    return {row: tracks[column] for _, row, column in match_greedily(pairs)}


def _compare_positions(
    tracks: list[Track],
    points: Array,
    noises: Array,
    measurement_matrix: Array,
    settings: TrackerSettings,
) -> tuple[Array, Array]:
    """Return every pair's squared Mahalanobis distance and its covariance's log-determinant.

    Both have shape (M, T), for M measurements and T tracks.
    """
    predicted = np.array([track.state for track in tracks]) @ measurement_matrix.T
    state_covariances = np.array([track.covariance for track in tracks])
    covariances = measurement_matrix @ state_covariances @ measurement_matrix.T
    covariances += np.array([track.bias_covariance for track in tracks])
    covariances += (settings.centre_stddev * settings.robot_width) ** 2 * np.eye(2)
    # The 2 x 2 inverse is written out, which is several times faster than np.linalg here.
    dx, dy = np.moveaxis(points[:, None] - predicted, -1, 0)
    (xx, xy), (_, yy) = np.moveaxis(noises[:, None] + covariances, (-2, -1), (0, 1))
    determinant = xx * yy - xy**2
    return (yy * dx**2 - 2 * xy * dx * dy + xx * dy**2) / determinant, np.log(determinant)


def _jerseys_differ(jerseys: Array, tracks: list[Track]) -> Array:
    """Return, with shape (M, T), whether both jerseys of a pair are known and are not the same."""
    measured = jerseys[:, None]
    tracked = np.array([track.attributes.jersey for track in tracks])
    return np.asarray(
        (measured != tracked) & (measured != UNKNOWN_CODE) & (tracked != UNKNOWN_CODE)
    )
