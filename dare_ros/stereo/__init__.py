"""Stereo vision: pairing left and right frames, matching them, and measuring ranges.

Start with `ranging.RangeEstimator`, which the observer calls on every frame. It measures with
`matcher.StereoMatcher`, but only while the checks in `rig`, `swap_check` and `kind_check` pass.
Before that, `pairing`, `files` and `sources` turn topics, folders and bags into pairs of frames.
"""
