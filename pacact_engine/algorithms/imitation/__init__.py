"""Imitation: pretraining any kind of policy on demonstrations."""
