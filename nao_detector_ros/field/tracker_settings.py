"""Every number that tunes the field tracker."""

from dataclasses import dataclass, field

from nao_detector_ros.field.ball.settings import BallSettings
from nao_detector_ros.field.sizes import NAO_HEIGHT

# The seconds to which a user may set `TrackerSettings.memory`.
MIN_MEMORY = 0.1
MAX_MEMORY = 60.0


@dataclass(frozen=True)
class TrackerSettings:
    """The field tracker's settings. The defaults suit NAOs, which walk at up to 0.35 m/s.

    A *hit* is a frame in which a track was matched to a measurement.
    """

    ball: BallSettings = field(default_factory=BallSettings)
    """The ball tracker's settings. It also uses `memory`, and the width of a robot."""

    # The robots

    robot_width: float = 0.25
    """Metres. Raising it merges tracks that are farther apart, and lets a robot hide more."""

    initial_speed_stddev: float = 0.2
    """m/s, of a robot that was just found. Raising it lets a new track pick up speed sooner."""

    acceleration_noise: float = 0.01
    """m^2/s^3, the filter's process noise. Raising it follows turns sooner, with more jitter."""

    coast_after: float = 0.5
    """Seconds unseen, after which a track begins to slow down. Raising it extrapolates longer."""

    coast_time: float = 3.0
    """Seconds in which that track's speed falls to 1/e. Raising it lets the track drift farther."""

    # The observing robot's own motion

    odometry_noise: float = 0.01
    """m^2 per metre walked, and rad^2 per radian turned. Raising it trusts the odometry less."""

    unknown_motion_noise: float = 0.02
    """m^2/s and rad^2/s, added while there is no odometry. Raising it widens the ellipses."""

    # Measurements

    bias_share: float = 0.5
    """The share of a measurement's covariance that is the same error in every frame.

    An example is a wrong camera tilt. Averaging cannot remove such an error, so it is added to the
    filter's own covariance. Raising the share widens the published ellipses.
    """

    min_measurement_variance: float = 1e-4
    """m^2, added to every measurement. Raising it trusts very precise measurements less."""

    score_smoothing: float = 0.3
    """The weight of the newest detection in a track's score. Raising it reacts faster."""

    # Association

    max_mahalanobis_squared: float = 16.0
    """The gate, here four standard deviations. Raising it allows matches that are farther off."""

    new_track_cost: float = 5.5
    """A match that costs more starts a new track instead. Raising it starts fewer tracks.

    It is -2 ln(2 pi d), where d = 0.01 is the expected number of new robots per square metre.
    """

    centre_stddev: float = 0.2
    """Robot widths by which a robot's apparent centre wanders. Raising it widens the gate."""

    jersey_mismatch_cost: float = 5.0
    """Added if both jerseys are known and differ. Raising it trusts colour more than position."""

    tentative_track_cost: float = 3.0
    """Added for a track that is not confirmed yet. Raising it favours the confirmed tracks."""

    # Confirming and deleting tracks

    min_hits: int = 2
    """Hits that confirm a track. Raising it lists fewer false robots, and true ones later."""

    min_velocity_age: float = 0.4
    """Seconds of observation before a velocity is published. Raising it hides noisy early ones."""

    memory: float = 6.0
    """The most seconds for which an unseen robot is kept. Raising it suits a slower head sweep.

    A track must also have earned that time, by `memory_per_hit`. So raising this alone does not
    keep a robot that was seen in only a few frames.
    """

    memory_per_hit: float = 0.75
    """Seconds of that memory earned by each hit. Raising it keeps a brief glimpse for longer."""

    max_missed_time: float = 1.0
    """The most seconds that a robot may be in plain view without being detected.

    Raising it bridges longer failures of the detector, but keeps false robots for longer.
    """

    missed_time_per_hit: float = 0.1
    """Seconds of that allowance earned by each hit. Raising it is more patient with new tracks."""

    min_miss_per_frame: float = 0.02
    """The fewest seconds that one missed frame counts for, even if the stamps stand still."""

    max_miss_per_frame: float = 0.25
    """The most seconds that one missed frame counts for. Raising it suits a camera under 4 Hz."""

    reliable_range: float = 4.0
    """Metres within which the detector is expected to find a robot. Raising it deletes more."""

    occlusion_half_width: float = 0.7
    """Robot widths to each side of a robot that it hides. Raising it counts fewer misses."""

    duplicate_distance: float = 0.8
    """Robot widths within which two tracks are the same robot. Raising it merges more."""

    max_tracks: int = 64
    """Of more robots than this, the nearest are kept. Raising it slows the worst frame."""

    # Votes on jersey, team and posture

    jersey_vote_time: float = 5.0
    """Seconds in which a vote for a jersey or team fades to 1/e. Raising it steadies them."""

    posture_vote_time: float = 0.3
    """Seconds in which a vote for a posture fades to 1/e. Raising it reports a fall later."""

    vote_majority: float = 0.65
    """The share of the votes that a value needs. Raising it answers "unknown" more often."""

    min_vote_weight: float = 0.1
    """The weight below which faded votes decide nothing. Raising it forgets a value sooner."""

    min_vote_interval: float = 0.01
    """Seconds by which each hit ages the votes at least, even if the stamps stand still."""

    @classmethod
    def for_robots(cls, height: float) -> "TrackerSettings":
        """Return the settings for robots that are `height` metres tall.

        A larger robot is taken to be wider and faster than a NAO, in proportion to its height.
        """
        scale = height / NAO_HEIGHT
        return cls(
            robot_width=cls.robot_width * scale,
            initial_speed_stddev=cls.initial_speed_stddev * scale,
            acceleration_noise=cls.acceleration_noise * scale**2,
        )
