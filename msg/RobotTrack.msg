# One robot on the field, in the frame of the array's header.

# A robot keeps its id for as long as it is listed. Ids are not reused, and differ from RobotBox's.
uint32 UNKNOWN_TRACK=0
uint32 track_id

# The point on the ground under the robot's centre.
GroundPosition position

# The velocity along the frame's axes in metres a second, and its row-major covariance. It is over
# the ground if the array's odometry_known is true, and otherwise relative to the observing robot.
# It is unknown while the track is new.
bool velocity_known
float32 velocity_x
float32 velocity_y
float32[4] velocity_covariance

# Each is decided by a vote over the recent frames. RobotBox has the constants; 0 is unknown.
uint8 jersey
uint8 team
uint8 posture

# A moving average of the detector's confidence, from 0 to 1.
float32 score

# Seconds since a camera last saw the robot. While it is unseen, its position is predicted.
float32 unseen_time
