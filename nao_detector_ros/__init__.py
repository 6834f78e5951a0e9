"""Find NAO robots in a camera frame: region proposals, then a tiny CNN."""
