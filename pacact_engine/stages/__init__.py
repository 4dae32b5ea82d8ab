"""The stages of an experiment. None imports another."""
