"""Datasets, checkpoints and runs that the team brings."""
