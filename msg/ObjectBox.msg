# A ball or a goal post, in pixels of the input image as in RobotBox.
float32 x_min
float32 y_min
float32 x_max
float32 y_max

# From 0 to 1.
float32 score

# The point under its middle, in the array's ground_frame.
GroundPosition position
