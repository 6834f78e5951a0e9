"""Check the camera's pose against what the camera sees, and correct it.

On the ground, a field's straight lines are parallel or at right angles. A wrong pitch or roll bends
those angles. A wrong stamp makes the whole field seem to swing as the head turns.

- `offsets.py` has the corrections that a user can set.
- `tilt.py` scores possible errors of pitch and roll by one frame's lines and robots.
- `delay.py` estimates the error of the stamps from many frames.
- `monitor.py` uses both while a node runs, to warn and to widen its covariances.
- `calibration.py` uses both on a whole recording, to find the corrections.
"""
