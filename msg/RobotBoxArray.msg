# Everything that was detected in one image. The header is the image's.
# Each list is sorted by score, highest first.
std_msgs/Header header
RobotBox[] robots

# The frame of all positions and of the view. Empty if the camera's pose or calibration is unknown.
string ground_frame
GroundView view

# A `_known` flag is false, and its list is empty, if the detector does not look for that class.
bool balls_known
ObjectBox[] balls
bool goal_posts_known
ObjectBox[] goal_posts

# The further classes that the detector looks for, and the objects of those classes that it found.
# Nothing is known about a class that other_labels does not list.
string[] other_labels
ObjectBox[] other_objects

# The field's markings. The flag is false, and the rest is empty, if they were not looked for.
bool markings_known
FieldLine[] lines
# The carpet's far edge from left to right, with y = 0 where the field fills the image. It has no
# points if no field is in view.
FieldLine field_boundary
FieldMark[] crossings
FieldMark[] penalty_marks
