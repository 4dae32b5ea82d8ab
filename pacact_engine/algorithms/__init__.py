"""Losses, advantages and rollouts."""
