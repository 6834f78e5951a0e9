"""From a stereo pair to the probability of each sign."""
