"""What a policy's training used, beside compute: demonstrations, a teacher, and the simulator's true state."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pacact_engine.planning.plan import StageJob

StateUser = Literal["policy", "teacher", "critic"]
Made = Iterable[tuple[StageJob, Mapping[str, Any]]]
"""The jobs that led to a checkpoint, each with its result."""

_STATE_CRITIC = "state_critic"
"""An algorithm whose critic can see the true state has a switch of this name among its settings."""


def demonstrations(chain: Sequence[StageJob], results: Mapping[str, Mapping[str, Any]]) -> int | None:
    """Return the episodes of the dataset that starts a chain of jobs. A checkpoint or a server does not say."""
    source = chain[0]
    if source.stage == "collect":
        return source.settings["demos"]["episodes"]
    return results.get(source.id, {}).get("episodes") if source.stage == "dataset" else None


def teacher_steps(made: Made) -> int:
    """Return the control steps that a teacher labelled."""
    total = 0
    for job, result in made:
        # Release 0.1.0 reported a teaching job's steps as `environment_steps` alone.
        unnamed = result.get("environment_steps", 0) if job.stage == "teach" else 0
        total += result.get("teacher_steps", unnamed)
    return total


def true_state_users(jobs: Iterable[StageJob]) -> list[StateUser]:
    """Return what saw the simulator's true state in some jobs. Only a policy that did needs it when deployed."""
    users: list[StateUser] = []
    for job in jobs:
        if job.policy and job.observes_true_state:
            users.append("policy")
        if job.stage == "teach":
            users.append("teacher")
        if any(group.get(_STATE_CRITIC) for group in job.settings.values()):
            users.append("critic")
    return list(dict.fromkeys(users))


def true_state_text(users: list[StateUser]) -> str | None:
    """Return the users in words, such as `teacher and critic`, or None if there are none."""
    return " and ".join(users) or None
