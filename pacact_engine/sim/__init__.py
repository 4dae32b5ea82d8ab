"""Batched MuJoCo physics, the arm and its cameras."""
