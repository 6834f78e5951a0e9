"""Every number that tunes the ball tracker."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BallSettings:
    """The ball tracker's settings. The defaults suit a ball that rolls on carpet or turf."""

    # How a ball moves

    deceleration: float = 0.35
    """m/s^2 by which a ball is first taken to slow down. The filter learns the carpet's own."""

    deceleration_stddev: float = 0.15
    """m/s^2 by which carpets differ from that. Raising it learns faster, with more jitter."""

    acceleration_noise: float = 0.005
    """m^2/s^3, the process noise of a rolling ball. Raising it follows curves, with more jitter."""

    kick_rate: float = 0.3
    """Kicks and bounces a second. Raising it notices one sooner, and imagines more of them."""

    kick_speed_stddev: float = 1.2
    """m/s along each axis after a kick. Raising it follows harder kicks."""

    max_kick_age: float = 0.25
    """Seconds before a detection within which a kick is looked for.

    A ball that was kicked earlier, while it was unseen, becomes a new candidate. So after this
    long unseen, the velocity is unknown. Raising it lets a false detection pull the ball farther.
    """

    stop_rate: float = 0.2
    """How often a second something stops a rolling ball. Raising it notices that sooner."""

    unseen_noise: float = 0.03
    """m^2/s by which an unseen ball may be nudged. Raising it widens its ellipse faster."""

    odometry_noise: float = 0.002
    """m^2 per metre walked, and rad^2 per radian turned. Raising it trusts the odometry less."""

    max_hypotheses: int = 8
    """Explanations of a candidate's motion that are kept. Raising it costs time."""

    # Measurements

    jitter_share: float = 0.5
    """The share of a measurement's covariance that is first taken to change from frame to frame.

    The filter then measures that share, which is small while the robot stands and large while it
    walks. The rest is an error that stays, such as that of a wrong camera tilt.
    """

    min_jitter_share: float = 0.03
    """The least that the measured share can be. Raising it gives steadier and later velocities."""

    jitter_smoothing: float = 0.1
    """The weight of the newest frame in the measured share. Raising it adapts faster."""

    max_jitter_ratio: float = 4.0
    """The most times the expected jitter that one frame counts as. A kick must not count fully."""

    bias_share: float = 0.5
    """The share of a measurement's covariance that is added to the published one.

    It stands for the errors that averaging cannot remove. Raising it widens the ellipse.
    """

    outlier_density: float = 0.1
    """Misplaced detections per square metre and frame. Raising it ignores more odd positions."""

    new_ball_density: float = 0.02
    """A detection that is less likely per square metre starts a new candidate."""

    # Choosing the ball. A candidate's *support* is a moving average of its score, in which a frame
    # that should have shown it, but did not, counts as 0.

    support_smoothing: float = 0.2
    """The weight of the newest frame in the support. Raising it finds and loses a ball sooner."""

    confirm_support: float = 0.35
    """The support that confirms a candidate: three good frames. Raising it ignores more glints."""

    replace_support: float = 0.55
    """The support with which a new candidate replaces a ball that has vanished: five frames."""

    min_support: float = 0.08
    """A candidate with less is deleted. Raising it gives up a ball after fewer misses."""

    rival_ratio: float = 1.4
    """How many times a rival's support the ball needs. Raising it says "unknown" more often."""

    rolling_speed: float = 0.5
    """m/s. What has surely moved faster is no mark, spare ball or robot's foot."""

    rolling_bonus: float = 2.0
    """The factor on the support of such a candidate. Raising it prefers it to better detections."""

    max_candidates: int = 8
    """Of more candidates, the best supported are kept. Raising it slows the worst frame."""

    view_margin: float = 0.1
    """Radians, and a share of the range, by which a ball must be inside a view to be missed."""

    # What is published

    max_position_stddev: float = 2.0
    """Metres. A vaguer position is unknown, which is so after about 2.7 s unseen."""

    max_velocity_stddev: float = 0.25
    """m/s. A vaguer velocity is unknown. Raising it gives one sooner after a kick."""
