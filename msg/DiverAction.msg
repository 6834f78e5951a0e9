# What one stereo pair shows. The header is the left image's.
std_msgs/Header header

# The best guess: a CADDIAN sign, a pose, or "none".
string label
# From 0 to 1.
float32 score
# Whether the guess is sure enough to act on. "none" never is.
bool accepted

# The signing hand or hands, in pixels of the left image. Unknown for a whole-frame model.
bool hand_known
float32 hand_x_min
float32 hand_y_min
float32 hand_x_max
float32 hand_y_max

# Radians from the optical axis to the hand, positive to the left and upward.
bool bearing_known
float32 bearing
float32 elevation

# Metres from the left camera to the hand.
bool range_known
float32 range
