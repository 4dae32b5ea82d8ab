"""Laying one raw spec over another."""

from typing import Any

from pacact_engine.spec.recipe import GROUPS


def merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Merge groups setting by setting. An empty group, as when its lines are commented out, changes nothing."""
    merged = dict(base)
    for key, value in changes.items():
        if key in GROUPS and isinstance(value, dict | None):
            value = {**(base.get(key) or {}), **(value or {})}
        merged[key] = value
    return merged
