"""Training the sign reader of a hand model: the network that classifies the crop of one hand.

`labelled_scenes` supplies labelled scenes, rendered or recorded. `examples` cuts augmented crops
from them, `fitting` trains the `networks` on those, and `model` exports the result. Two recipes use
these steps: `default_model` rebuilds the shipped reader, and `own_data` trains one on a user's
boxes.
"""
