"""Measuring the accuracy and the speed of diver models, and writing reports of them."""
