"""For pip, which reads the rest from pyproject.toml. colcon follows package.xml instead."""

from setuptools import setup

setup()
