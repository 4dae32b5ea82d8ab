"""Whether an imported dataset or checkpoint fits a task."""

from typing import Any

from pacact_engine.core.features import ENVIRONMENT_STATE, STATE
from pacact_engine.spec.settings import Scene
from pacact_engine.spec.tasks import TASKS

_NAMES = {STATE: "joints", ENVIRONMENT_STATE: "environment state"}


def _size(shape: Any) -> str:
    return " × ".join(map(str, shape[:2]))


def differences(facts: dict[str, Any], task: str, scene: Scene) -> list[str]:
    """`facts` are an import's arguments. It may use fewer inputs than the task shows."""
    info, found = TASKS[task], []
    shown = info.observed(scene)
    cameras = [key for key, shape in shown.items() if len(shape) == 3]
    for key, shape in facts["inputs"].items():
        kind = "cameras" if len(shape) == 3 else _NAMES.get(key, "inputs")
        if key not in shown:
            offered = ", ".join(cameras if len(shape) == 3 else shown) or "none"
            found.append(f"{kind}: it needs {key}, and {task} shows {offered}")
        elif tuple(shape) != shown[key]:
            found.append(f"{kind}: {key} is {_size(shape)} in it, and {_size(shown[key])} in {task}")
    if facts["action_size"] != info.action_size:
        found.append(f"actions: it has {facts['action_size']} numbers, and {task} takes {info.action_size}")
    if facts.get("fps") not in (None, info.control_hz):
        found.append(f"rate: it runs at {facts['fps']:g} Hz, and {task} at {info.control_hz} Hz")
    return found


def nearest_scene(facts: dict[str, Any], task: str) -> dict[str, Any]:
    """The changes to the scene's settings under which it is most likely to fit."""
    if not TASKS[task].arm:
        return {}
    if sizes := [shape[0] for shape in facts["inputs"].values() if len(shape) == 3]:
        return {"image_size_px": min(max(sizes[0], 16), 512)}
    return {"observe": "true-state"}


def fits(facts: dict[str, Any]) -> dict[str, list[str]]:
    """By task, the differences that no setting removes. None: it fits."""
    return {
        task: differences(facts, task, Scene(**nearest_scene(facts, task)))
        for task, info in TASKS.items()
        if info.implementation
    }
