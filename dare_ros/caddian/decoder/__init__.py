"""From frames to signs and messages, by a hidden semi-Markov model over the grammar.

`evidence` and `noise` are its observations, `pace` its durations and `paths` its states. `beam`
searches them, and `decisions` accepts a message whose path beats every rival's by the margin.
"""
