"""Policies on their way to a robot."""
