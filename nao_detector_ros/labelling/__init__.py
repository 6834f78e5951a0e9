"""Turn a recording into a small set of frames with draft labels, for a person to correct.

`selection.py` picks the frames, `draft.py` stores and labels them, and `formats.py` writes the
labels for CVAT and Label Studio.
"""
