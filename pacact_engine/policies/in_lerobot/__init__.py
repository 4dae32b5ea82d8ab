"""Policies that LeRobot's own code runs, in its own Python environment.

`served` and `early` run there, so they and this file import nothing that needs our dependencies.
"""
