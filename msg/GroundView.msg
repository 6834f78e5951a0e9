# The sector of the ground that a frame shows. The numbers mean nothing unless it is known.
bool known

# The point under the camera, in metres.
float32 x
float32 y

# The heading of the sector's middle, and the angle to either side of it, in radians.
float32 yaw
float32 half_angle

# Metres from that point. max_range is infinite when the horizon is in the image.
float32 min_range
float32 max_range
