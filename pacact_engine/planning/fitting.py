"""Whether an imported dataset or checkpoint fits a task."""

from typing import Any

from pacact_engine.core.features import ENVIRONMENT_STATE, FORCE, STATE, TIP_HISTORY
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.spec.settings import Scene
from pacact_engine.spec.task_info import CELL, OFFLINE
from pacact_engine.spec.tasks import TASKS

Facts = dict[str, Any]
"""An import's `inputs`, `action_size` and `fps`, and for one of our own checkpoints its `trained_on`.

A checkpoint that takes images of any size has `resizes_images`.
"""

_NAMES = {STATE: "joints", ENVIRONMENT_STATE: "environment state"}


def checkpoint_facts(config: PolicyConfig) -> Facts:
    """Return what a checkpoint asks of a task."""
    return {
        "inputs": {key: list(shape) for key, shape in config.present_inputs.items() if key != TIP_HISTORY},
        "action_size": config.action_size,
        "fps": config.trained_on.get("control_hz"),
        "trained_on": {key: config.trained_on.get(key) for key in ("task", "task_version", "renderer")},
    }


def _size(shape: Any) -> str:
    return " × ".join(map(str, shape[:2]))


def _cameras(facts: Facts) -> list[Any]:
    return [shape for shape in facts["inputs"].values() if len(shape) == 3]


def _origin(facts: Facts) -> dict[str, Any]:
    """Return the task that a checkpoint was trained on, if it says."""
    trained_on = facts.get("trained_on", {})
    return {} if trained_on.get("task") in (None, OFFLINE) else trained_on


def differences(facts: Facts, task: str, scene: Scene) -> list[str]:
    """List what keeps an import from a task. It may use fewer inputs than the task shows."""
    info, found = TASKS[task], []
    shown = info.observed(scene)
    cameras = [key for key, shape in shown.items() if len(shape) == 3]
    for key, shape in facts["inputs"].items():
        kind = "cameras" if len(shape) == 3 else _NAMES.get(key, "inputs")
        if key not in shown:
            offered = ", ".join(cameras if len(shape) == 3 else shown) or "none"
            found.append(f"{kind}: it needs {key}, and {task} shows {offered}")
        elif facts.get("resizes_images") and len(shape) == 3 and tuple(shape[2:]) == shown[key][2:]:
            continue
        elif tuple(shape) != shown[key]:
            found.append(f"{kind}: {key} is {_size(shape)} in it, and {_size(shown[key])} in {task}")
    if facts["action_size"] != info.action_size:
        found.append(f"actions: it has {facts['action_size']} numbers, and {task} takes {info.action_size}")
    if facts.get("fps") not in (None, info.control_hz):
        found.append(f"rate: it runs at {facts['fps']:g} Hz, and {task} at {info.control_hz} Hz")
    if origin := _origin(facts):
        observes_true_state = ENVIRONMENT_STATE in facts["inputs"]
        if origin["task"] != task or not info.can_use(origin["task_version"], observes_true_state):
            found.append(f"task: it was trained on version {origin['task_version']} of {origin['task']}")
        elif info.cameras and _cameras(facts) and origin["renderer"] != scene.renderer:
            found.append(f"renderer: it was trained with {origin['renderer']}")
    return found


def nearest_scene(facts: Facts, task: str) -> dict[str, Any]:
    """Return the changes to the scene's settings under which an import is most likely to fit."""
    if not TASKS[task].cameras:
        needs_state = TASKS[task].chooses_inputs and ENVIRONMENT_STATE in facts["inputs"]
        return {"observe": "true-state"} if needs_state else {}
    scene: dict[str, Any] = {"force": True} if FORCE in facts["inputs"] else {}
    if not (cameras := _cameras(facts)):
        return scene | {"observe": "true-state"}
    if _origin(facts).get("renderer") in ("rays", "opengl"):
        scene["renderer"] = _origin(facts)["renderer"]
    return scene | {"observe": "images", "image_size_px": min(max(cameras[0][0], 16), 512)}


def fits(facts: Facts) -> dict[str, list[str]]:
    """Return, by task, the differences that no setting removes. With none, it fits."""
    return {
        task: differences(facts, task, Scene(**nearest_scene(facts, task)))
        for task, info in TASKS.items()
        if info.implementation and task != CELL
    }
