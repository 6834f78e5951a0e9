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
