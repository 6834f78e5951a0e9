# The robots in one frame, best first. The header is the image's.
std_msgs/Header header
RobotBox[] robots

# The frame of the positions and the view. Empty when the camera's pose or calibration is unknown.
string ground_frame
GroundView view

# Best first. Unknown, and empty, with a model that does not look for them.
bool balls_known
ObjectBox[] balls
bool goal_posts_known
ObjectBox[] goal_posts
