"""Imported cells: their pages, their previews, and editing them."""
