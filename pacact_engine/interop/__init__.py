"""The ways in and out: imports, exports, and openpi's protocol."""
