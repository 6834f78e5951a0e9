# A point on the ground, in metres, in the ground frame of the message that holds it.
# Ignore the numbers unless `known` is true.
bool known
float32 x
float32 y

# The covariance of x and y in square metres, row-major: xx, xy, yx, yy.
float32[4] covariance
