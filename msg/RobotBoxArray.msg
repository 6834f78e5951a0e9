# The robots in one frame, best first. The header is the image's.
std_msgs/Header header
RobotBox[] robots
