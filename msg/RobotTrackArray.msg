# The robots around this one, nearest first, in the ground frame at the newest image's stamp.
std_msgs/Header header
RobotTrack[] robots

# Whether odometry was available to compensate for the observing robot's own walking and turning.
bool odometry_known
