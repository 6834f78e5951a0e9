# One robot on the field, in the frame of the array's header.

# The same for as long as the robot is remembered. Ids are not reused, and are not RobotBox's.
uint32 UNKNOWN_TRACK=0
uint32 track_id

GroundPosition position

# Metres a second along the frame's axes, with their row-major covariance. Over the ground if the
# array's odometry_known, and else relative to the observer. Unknown while a track is new.
bool velocity_known
float32 velocity_x
float32 velocity_y
float32[4] velocity_covariance

# The constants are RobotBox's, where 0 is unknown. Each is a vote over the recent frames.
uint8 jersey
uint8 team
uint8 posture

# The detector's recent score, from 0 to 1.
float32 score

# Seconds since a camera last saw it. Meanwhile its position is predicted.
float32 unseen_time
