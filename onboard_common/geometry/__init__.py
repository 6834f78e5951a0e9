"""Camera models, rigid poses, and the transforms between frames."""
