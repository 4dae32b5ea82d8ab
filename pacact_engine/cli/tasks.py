"""`pacact task`: listing the tasks, and building the Python environments that some of them need."""

from pathlib import Path

from pacact_engine.core.errors import PacactError
from pacact_engine.isolation.environment import PythonEnvironment, current_home
from pacact_engine.policies.in_lerobot import description
from pacact_engine.spec.fields import fold_name
from pacact_engine.spec.tasks import TASKS

OTHER_ENVIRONMENTS: dict[str, PythonEnvironment] = {"LeRobot's policies": description.ENVIRONMENT}
"""Those that belong to no task, by what they are for."""


def installable() -> dict[str, PythonEnvironment]:
    """Return the environments by their own names, and by those of their tasks."""
    by_task = {name: info.isolation.environment for name, info in TASKS.items() if info.isolation}
    environments = [*by_task.values(), *OTHER_ENVIRONMENTS.values()]
    return by_task | {environment.name: environment for environment in environments}


def _status(environment: PythonEnvironment | None, home: Path) -> str:
    if environment is None or environment.is_installed(home):
        return "installed"
    return f"not installed: {environment.install_command}"


def listing(home: Path | None) -> str:
    """Return a line for each task and each further environment, which says whether it is installed."""
    home = current_home(home)
    rows = [
        (name, info.title, _status(info.isolation.environment if info.isolation else None, home))
        for name, info in TASKS.items()
        if info.implementation
    ]
    rows += [
        (environment.name, purpose, _status(environment, home))
        for purpose, environment in OTHER_ENVIRONMENTS.items()
    ]
    name_width = max(len(name) for name, _, _ in rows)
    title_width = max(len(title) for _, title, _ in rows)
    return "\n".join(f"{name:{name_width}}  {title:{title_width}}  {status}" for name, title, status in rows)


def install(name: str, home: Path | None) -> str:
    """Build an environment, given its name or a task's, and say what came of it."""
    home = current_home(home)
    environments = installable()
    environment = environments.get(name) or environments.get(fold_name(name))
    if environment is None:
        if fold_name(name) in TASKS:
            return f"{name} runs in pacact's own environment, so there is nothing to install."
        choices = ", ".join(sorted({known.name for known in environments.values()}))
        raise PacactError(
            f"There is no task or environment called {name!r}. These can be installed: {choices}."
        )
    environment.install(home)
    return f"{environment.name} is installed in {environment.folder(home)}."
