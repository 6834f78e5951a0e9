"""Training, exporting and evaluating the diver models.

| Folder | What it does | Command |
|---|---|---|
| `data` | Reads labelled pictures, and splits them without leaks | all |
| `whole_frame` | Trains the paper's models, which read the whole frame | `dare train` |
| `hand` | Trains a network that reads the crop of a hand | `dare train --hands`, `dare rebuild` |
| `scuba` | Trains the network that reads any hand | `dare rebuild-scuba` |
| `teach` | Adds signs to either network from a few examples | `dare train --from` |
| `divers` | Trains the detector of divers, heads and hands | `dare train-detector` |
| `evaluation` | Measures accuracy and speed | `dare evaluate`, `compare`, `benchmark` |

A sign model has a feature extractor and a tree of small classifiers on top of it. The model's files
and the option `--head-width` call each of those classifiers a head.
"""
