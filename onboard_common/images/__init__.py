"""Camera frames: their encodings, picture and video files, and drawing."""
