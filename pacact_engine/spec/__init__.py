"""Typed settings, presets and job plans. Imports neither torch nor MuJoCo."""
