"""The real session and the real follower under random faults, judged by the rules of safety.

`scenes.py` draws what happens, `dive.py` plays it, and `rules.py` judges the result.
"""
