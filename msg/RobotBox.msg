# One robot, in pixels of the input image. (0, 0) is the top left corner of the top left pixel.
float32 x_min
float32 y_min
float32 x_max
float32 y_max

# From 0 to 1.
float32 score

# The same for one robot from frame to frame of one camera. Ids are not reused.
uint32 UNKNOWN_TRACK=0
uint32 track_id

# Radians from the optical axis to the box's centre, positive to the left (REP 103).
# Unknown, and NaN, without a calibrated CameraInfo.
bool bearing_known
float32 bearing

# The jersey's colour. Unknown when the model is unsure, or the robot wears none.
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

# From the jersey, by the parameters own_jerseys and opponent_jerseys.
uint8 TEAM_UNKNOWN=0
uint8 TEAM_OWN=1
uint8 TEAM_OPPONENT=2
uint8 team

uint8 POSTURE_UNKNOWN=0
uint8 POSTURE_UPRIGHT=1
uint8 POSTURE_FALLEN=2
uint8 posture

# Cut off: the box reaches the image's lower edge, so the robot is nearer than that edge.
uint8 FEET_UNKNOWN=0
uint8 FEET_IN_IMAGE=1
uint8 FEET_CUT_OFF=2
uint8 feet

# Metres along the ground from the camera, and one standard deviation. Without the camera's pose it
# comes from a NAO's size alone. NaN when unknown.
bool range_known
float32 range
float32 range_stddev

# The point under the robot's middle, in the array's ground_frame.
GroundPosition position
