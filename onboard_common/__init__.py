"""What both pipelines use: frames, bags, model folders and drawing."""
