"""Training and evaluation of the NAO detector. `train.py` is the place to start reading."""
