"""Track the ball from the ground positions of any number of cameras.

- `tracker.py` keeps a candidate for everything that looks like a ball, and decides which is the
  ball. Start there.
- `motion.py` estimates one candidate's position and velocity, through kicks and stops.
- `settings.py` has every number that tunes them.
"""
