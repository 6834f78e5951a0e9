"""Labelled pictures for training: reading them from disk, checking them, and splitting them.

`dataset.open_dataset` is the entry point. It reads each source with `layouts`, and groups
near-duplicate frames into runs. `splits` then divides the data without ever parting a run, since a
test frame whose neighbour trained would flatter the model.
"""
