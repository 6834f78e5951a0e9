"""The time of each feature through each interface, beside a floor."""
