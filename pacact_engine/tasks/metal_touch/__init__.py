"""The Metal Touch tasks."""
