"""Datasets, checkpoints and runs that were made elsewhere. Nothing here loads torch."""
