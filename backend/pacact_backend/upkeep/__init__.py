"""Keeping an installation well: checks, backups and clean-up."""
