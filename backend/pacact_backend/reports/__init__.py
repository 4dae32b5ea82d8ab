"""Saved reports, and their exports."""
