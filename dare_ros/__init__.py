"""Read a diver's signs from a stereo camera and turn them into commands."""
