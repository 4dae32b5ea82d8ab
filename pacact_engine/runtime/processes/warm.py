"""What the fork server does once for all jobs, and what each of them then has to do for itself."""

import gc
from importlib import import_module
from pathlib import Path

from pacact_engine.core.hardware import physical_cores, thread_count
from pacact_engine.planning.fingerprint import ENGINE
from pacact_engine.planning.packages import data_digest, package_digest
from pacact_engine.planning.source_code import Package
from pacact_engine.runtime.runner import tune_interpreter
from pacact_engine.spec.catalog import METHODS, POLICIES, REWARDS, STAGES
from pacact_engine.spec.tasks import TASKS

_STAGES = ("collect", "pretrain", "posttrain", "evaluate")
_LOADED_LATER = (
    "pacact_engine.runtime.processes.attempt",
    "pacact_engine.tasks.arm_task",
    "pyarrow.dataset",
    "torch._dynamo",
)
"""What a stage imports only as it runs. Making any of torch's optimisers imports the last."""


def warm_up() -> None:
    """Import the stages, and parse their source, by which each job checks its fingerprint.

    Nothing is computed here: OpenMP's threads, CUDA and OpenGL do not survive a fork.
    """
    tune_interpreter()
    modules = [*(STAGES[stage].implementation for stage in _STAGES), *_LOADED_LATER]
    for module in modules:
        import_module(module)
    Package(ENGINE).imported_by(modules)
    # The collector would otherwise write to every object in each fork, and so copy the memory that they share.
    gc.freeze()


def plugins_digest() -> list[bytes]:
    """Hash the packages that add tasks, policies, methods or rewards. They may read their data as they load."""
    points = [point for registry in (TASKS, POLICIES, METHODS, REWARDS) for point in registry.points.values()]
    tops = sorted({point.module.partition(".")[0] for point in points} - {ENGINE.name})
    task_files = [Path(file) for task in TASKS.values() for file in task.files]
    return [data_digest(task_files), *(package_digest([top], (), None)[0] for top in tops)]


def adopt_fork() -> None:
    """Give a new fork the threads that its environment names, and unseeded generators of its own."""
    import numpy as np
    import torch

    # Left to itself, torch leaves hyperthreads alone too.
    torch.set_num_threads(min(thread_count(), physical_cores()))
    torch.default_generator.seed()
    np.random.seed()
