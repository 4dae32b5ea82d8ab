"""What, beside its settings and inputs, decides a job's output: code, data, the simulator and outside weights.

Of our own code, a job counts the modules that its stage, task, policy, algorithm and reward terms import.
Comments and docstrings do not count. Of an installed package it also counts data files and dependencies.
"""

import hashlib
import threading
from collections.abc import Iterator
from functools import cache, partial
from importlib.metadata import EntryPoint, version
from pathlib import Path
from typing import NamedTuple

from pacact_engine.core.errors import PacactError, Problem, SpecError
from pacact_engine.planning.packages import data_digest, file_digest, package_digest
from pacact_engine.planning.plan import StageJob
from pacact_engine.planning.source_code import Package
from pacact_engine.policies.in_lerobot import description as in_lerobot
from pacact_engine.policies.layers.imagenet_source import IMAGENET_MODEL, own_backbone_file
from pacact_engine.spec.catalog import ALGORITHMS, METHODS, POLICIES, REWARDS, STAGES
from pacact_engine.spec.task_info import TaskInfo
from pacact_engine.spec.tasks import TASKS

ENGINE = Path(__file__).parent.parent

_SHAPES_NO_OUTPUT = (
    "pacact_engine",
    *(f"pacact_engine.core.{name}" for name in ("errors", "provenance")),
    *(f"pacact_engine.spec.{name}" for name in ("registry", "catalog", "stages", "usage")),
)
"""Modules that hold the release's number, messages, and the lists of what is installed."""
_READING = threading.Lock()
"""While the caches are cold, each of a server's request threads would parse the same files."""


class _Part(NamedTuple):
    """One descriptor's share in a job."""

    point: EntryPoint
    implementations: tuple[str, ...]

    @property
    def modules(self) -> list[str]:
        return [name.partition(":")[0] for name in self.implementations if name]


def _algorithm_part(name: str) -> _Part:
    algorithm = ALGORITHMS[name]
    method = next(key for key in METHODS.points if algorithm in METHODS[key].algorithms)
    return _Part(METHODS.points[method], (algorithm.trainer,))


def _reward_terms(job: StageJob) -> tuple[str, ...]:
    """A job that reads no reward still records its task's usual one."""
    if job.task not in TASKS or not TASKS[job.task].implementation:
        return ()
    weights = job.settings.get("reward", {})
    if missing := set(weights) - set(type(job.recipe.reward).model_fields):
        raise PacactError(f"The reward's setting {min(missing)} is not installed here.")
    return tuple(name for name in REWARDS if getattr(job.recipe.reward, name))


def _task_implementations(task: TaskInfo) -> tuple[str, ...]:
    return (task.implementation, task.isolation.simulator) if task.isolation else (task.implementation,)


def _parts(
    stage: str, task: str, policy: str | None, algorithm: str | None, terms: tuple[str, ...]
) -> Iterator[_Part]:
    yield _Part(TASKS.points[task], (TASKS.points[task].value, *_task_implementations(TASKS[task])))
    if policy:
        info = POLICIES[policy]
        further = {"pretrain": info.objective, "imitate": info.objective, "evaluate": info.test_driver}
        yield _Part(POLICIES.points[policy], (info.network, further.get(stage, "")))
    if algorithm and stage != "pretrain":
        yield _algorithm_part(algorithm)
    for name in terms:
        yield _Part(REWARDS.points[name], (REWARDS[name].term,))


def _every_implementation() -> set[str]:
    names = [
        *(name for task in TASKS.values() for name in _task_implementations(task)),
        *(
            name
            for policy in POLICIES.values()
            for name in (policy.network, policy.objective, policy.test_driver)
        ),
        *(algorithm.trainer for algorithm in ALGORITHMS.values()),
        *(term.term for term in REWARDS.values()),
    ]
    return {name.partition(":")[0] for name in names}


def _code_digest(
    engine: Package, stage: str, task: str, policy: str | None, algorithm: str | None, terms: tuple[str, ...]
) -> str:
    digest = hashlib.sha256(repr((policy, algorithm)).encode())
    modules = {STAGES[stage].implementation}
    for part in _parts(stage, task, policy, algorithm, terms):
        modules |= set(part.modules)
        for top in sorted({module.partition(".")[0] for module in part.modules} - {ENGINE.name}):
            own = [module for module in part.modules if module.partition(".")[0] == top]
            of_package, imports = package_digest(own, _every_implementation(), part.point.dist)
            digest.update(of_package)
            modules |= imports
    digest.update(data_digest(map(Path, TASKS[task].files)))
    if isolation := TASKS[task].isolation:
        digest.update(isolation.environment.digest().encode())
    for module in sorted(engine.imported_by(modules, _SHAPES_NO_OUTPUT)):
        digest.update(engine.source(module).digest)
    return digest.hexdigest()[:16]


@cache
def _mujoco_version() -> str:
    return version("mujoco")


def _backbone(job: StageJob) -> dict[str, str]:
    """Name the ImageNet weights that pretraining starts from."""
    if job.stage != "pretrain" or job.settings.get("act", {}).get("backbone") != "resnet18":
        return {}
    path = own_backbone_file()
    if path is None:
        return {"backbone": IMAGENET_MODEL}
    try:
        return {"backbone": file_digest(path).hex()[:16]}
    except OSError as error:
        message = f"PACACT_RESNET18_DIR: cannot read {path}: {error.strerror}"
        raise SpecError(Problem("act.backbone", message)) from None


def _lerobot(engine: Package, job: StageJob) -> dict[str, str]:
    """Name the pinned LeRobot that a test runs its policy in, with our code on that side."""
    if in_lerobot.LeRobotSettings.group not in job.settings:
        return {}
    digest = hashlib.sha256(in_lerobot.ENVIRONMENT.digest().encode())
    digest.update(engine.source(f"{in_lerobot.__package__}.served").digest)
    return {"lerobot": digest.hexdigest()[:16]}


class Fingerprinter:
    """Reads each kind of job's files once. A new one reads them anew, so a running server notices an edit."""

    def __init__(self) -> None:
        self._engine = Package(ENGINE)
        self._code_digest = cache(partial(_code_digest, self._engine))

    def made_with(self, job: StageJob) -> dict[str, str]:
        """Return what this installation would make a job with."""
        with _READING:
            source = self._code_digest(job.stage, job.task, job.policy, job.algorithm, _reward_terms(job))
            lerobot = _lerobot(self._engine, job)
        return {"source": source, "mujoco": _mujoco_version(), **_backbone(job), **lerobot}

    def stamped(self, job: StageJob) -> StageJob:
        """Return the job with this installation's `made_with`, and so with its final id."""
        return StageJob(
            **{name: getattr(job, name) for name in StageJob.model_fields}
            | {"made_with": self.made_with(job)}
        )


def stamped(job: StageJob) -> StageJob:
    """Return a single job with this installation's `made_with`."""
    return Fingerprinter().stamped(job)


def can_run(job: StageJob) -> bool:
    """Return whether what is installed here is what the job was planned with."""
    try:
        return Fingerprinter().made_with(job) == job.made_with
    except PacactError:
        return False
