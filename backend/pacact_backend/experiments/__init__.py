"""Submitting, listing, cancelling and resuming experiments."""
