# A polyline: the centre of a painted line, or the field's boundary.

# Its points in pixels of the input image, as x0, y0, x1, y1 and so on.
float32[] points

# The same points in metres in the array's ground_frame, or empty if they are unknown.
# A point of the boundary is NaN if it is out of range, or lies on the image's top or bottom.
float32[] ground

# The detector's confidence, from 0 to 1.
float32 score
