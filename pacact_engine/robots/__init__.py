"""Kinematics. Needs no simulator, so a deployed policy can use it."""
