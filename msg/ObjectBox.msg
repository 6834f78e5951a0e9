# One object that is not a robot: a ball, a goal post, or a class that you taught the model.
# The box is in pixels of the input image, as in RobotBox.
float32 x_min
float32 y_min
float32 x_max
float32 y_max

# The detector's confidence, from 0 to 1.
float32 score

# The point on the ground under the object's centre, in the array's ground_frame.
GroundPosition position

# The name of its class, such as "ball" or "goal_post". Empty means unknown, as in an older bag.
string label
