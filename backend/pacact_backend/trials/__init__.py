"""Trials of a checkpoint on a real robot."""
