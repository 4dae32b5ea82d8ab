"""Alembic migrations. `pacact serve` applies them at start."""
