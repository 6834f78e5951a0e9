"""Training the paper's models, which classify the whole frame rather than a crop of the hand.

`train` goes from a data set to a model folder. `fitter` chooses the architecture and the tree, and
hands the training itself to `finetune` (the default preset) or to `frozen` (the paper's).
"""
