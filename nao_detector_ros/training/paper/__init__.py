"""The experiments of Cruz, Lobos-Tsunekawa and Ruiz-del-Solar: their tables and design procedure.

The paper is "Using Convolutional Neural Networks in Robots with Limited Computational Resources".
"""
