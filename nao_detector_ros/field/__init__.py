"""Place detected objects on the ground, and track the robots and the ball among them.

Positions are in the *ground frame*, which is `base_footprint` on most robots. Its origin is on the
floor under the observing robot, with x forward, y to the left and z up. It moves with that robot.

From one box in an image to a position, in reading order:

- `angular_box.py` turns a box in pixels into directions from the camera.
- `feet.py` decides whether the bottom of a robot's box shows where it stands.
- `sizes.py` says how large a robot, a ball and a goal post are.
- `ground.py` combines those with the camera's pose into a position and its covariance.
- `ranging.py` has the formulas for range that `ground.py` uses.

From the positions of all cameras to one list of robots, and the ball:

- `tracker.py` runs the steps for each frame. Start there.
- `tracker_settings.py` has every number that tunes it.
- `track.py` is one robot's Kalman filter, with the votes on its jersey, team and posture.
- `association.py` decides which measurement belongs to which track.
- `ego_motion.py` turns odometry into the observing robot's own motion between two frames.
- `clocks.py` decides what to do with a stamp that does not fit the others.
- `ball/` tracks the ball.
- `field_list.py` is the result.

`teams.py` maps jersey colours to teams. `footprint.py` computes a ground frame for a robot that
publishes none, and `recorded_ground.py` reads the camera's poses from a bag.
"""
