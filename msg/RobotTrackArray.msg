# The robots around this one, nearest first, in the ground frame at the newest image's stamp.
std_msgs/Header header
RobotTrack[] robots

# Whether the observer's own walking and turning were taken out.
bool odometry_known
