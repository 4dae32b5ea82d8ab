"""The layers that several policies share."""
