"""Summaries, comparisons, figures, replays and downloads."""
