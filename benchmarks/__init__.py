"""Timings beside the peers, and the scripts behind the results page."""
