# The part of the ground that one image shows, as a sector of a ring around the camera.
# Ignore the numbers unless `known` is true.
bool known

# The point on the ground under the camera, in metres.
float32 x
float32 y

# The direction of the sector's centre line, and the angle from it to either side, in radians.
float32 yaw
float32 half_angle

# The sector's inner and outer radius in metres. max_range is infinite if the horizon is in view.
float32 min_range
float32 max_range
