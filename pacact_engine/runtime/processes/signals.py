"""The signals that ask a job to save its state and stop."""

import signal

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)
"""Slurm sends SIGTERM at a job's time limit. Batch scripts often ask for SIGUSR1 ahead of it."""
