# The ball, from all cameras, in the ground frame at the newest image's stamp.
std_msgs/Header header

# The point on the ground under the ball's centre. It is unknown if no ball has been seen lately, or
# if it is not clear which of several candidates is the ball.
GroundPosition position

# The velocity along the frame's axes in metres a second, and its row-major covariance. It is over
# the ground if odometry_known is true, and otherwise relative to the observing robot. It is unknown
# while it is too uncertain to use, as just after a kick, and when the ball has been unseen for long.
bool velocity_known
float32 velocity_x
float32 velocity_y
float32[4] velocity_covariance

# Whether odometry was available to compensate for the observing robot's own walking and turning.
bool odometry_known

# Seconds since a camera last saw the ball. While it is unseen, its position is predicted.
# NaN if the position is unknown.
float32 unseen_time

# Everything that has been detected steadily enough to be the ball, the ball included, nearest
# first. If there are several and the position is unknown, you may know enough to choose among them.
GroundPosition[] candidates
