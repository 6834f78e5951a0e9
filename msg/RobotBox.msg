# One robot, in pixels of the input image. (0, 0) is the top left corner of the top left pixel.
float32 x_min
float32 y_min
float32 x_max
float32 y_max

# The detector's confidence, from 0 to 1.
float32 score

# A robot keeps its id from one frame of a camera to the next. Ids are not reused.
uint32 UNKNOWN_TRACK=0
uint32 track_id

# Radians from the optical axis to the box's centre, positive to the left (REP 103).
# Without a calibration the bearing is unknown, and NaN.
bool bearing_known
float32 bearing

# The jersey's colour. It is unknown if the model is unsure, or if the robot wears no jersey.
uint8 JERSEY_UNKNOWN=0
uint8 JERSEY_RED=1
uint8 JERSEY_BLUE=2
uint8 JERSEY_YELLOW=3
uint8 JERSEY_BLACK=4
uint8 JERSEY_WHITE=5
uint8 JERSEY_GREEN=6
uint8 JERSEY_ORANGE=7
uint8 JERSEY_PURPLE=8
uint8 JERSEY_BROWN=9
uint8 JERSEY_GRAY=10
uint8 jersey

# The team follows from the jersey and the parameters own_jerseys and opponent_jerseys.
uint8 TEAM_UNKNOWN=0
uint8 TEAM_OWN=1
uint8 TEAM_OPPONENT=2
uint8 team

# The posture is unknown if the model is unsure.
uint8 POSTURE_UNKNOWN=0
uint8 POSTURE_UPRIGHT=1
uint8 POSTURE_FALLEN=2
uint8 posture

# FEET_CUT_OFF means that the robot's feet are below the image, or may be. The bottom of the box
# then does not show where the robot stands, and the robot may be very near.
uint8 FEET_UNKNOWN=0
uint8 FEET_IN_IMAGE=1
uint8 FEET_CUT_OFF=2
uint8 feet

# The distance along the ground from the camera, and its standard deviation, in metres. Without the
# camera's pose, it comes from the box's size and the parameter robot_height. Both are NaN if unknown.
bool range_known
float32 range
float32 range_stddev

# The point on the ground under the robot's centre, in the array's ground_frame.
GroundPosition position
