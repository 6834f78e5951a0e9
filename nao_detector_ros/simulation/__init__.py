"""Rendered NAO pictures with exact labels.

`match` and `recording` make a whole match for the demo, the tutorial and the tests. `renderer`,
`nao_mesh`, `booster_mesh` and `sprite` draw single robots from their 3D models for training.
"""
