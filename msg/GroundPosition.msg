# A point on the ground, in metres. The numbers mean nothing unless it is known.
bool known
float32 x
float32 y

# Square metres, row-major: xx, xy, yx, yy.
float32[4] covariance
