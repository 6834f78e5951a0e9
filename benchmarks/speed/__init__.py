"""The CPU time and memory of the nodes and commands, beside a baseline that only reads the input.

The tables split a frame's CPU time into the baseline, the algorithm and the remaining overhead.
"""
