"""An experiment as a graph of stage jobs."""

import hashlib
import json
from functools import cached_property
from typing import Any, Self

from pydantic import model_validator

from pacact_engine.spec.catalog import POLICIES, STAGES
from pacact_engine.spec.cell_facts import JobCell
from pacact_engine.spec.fields import Settings
from pacact_engine.spec.labels import SweptValue, key_parts, short_label
from pacact_engine.spec.presets import default_settings
from pacact_engine.spec.recipe import GROUPS, Recipe
from pacact_engine.spec.seeds import SeedRange
from pacact_engine.spec.stages import IMITATION, IMITATION_WITH_FAILURES
from pacact_engine.spec.tasks import TASKS
from pacact_engine.spec.usage import DRAFT

IMPORTS = ("dataset", "checkpoint", "cell")
"""The stages whose output was made elsewhere. Their arguments say what it is."""
RUN_SETTINGS = "run_settings"
"""Among a job's arguments: where its input, a stored checkpoint, is to be run otherwise than it was stored."""


def _names_in_format_1(job: dict[str, Any]) -> dict[str, str | None]:
    """Work out the policy and the algorithm of a job that 0.1.0 stored, which named neither."""
    stage, settings = job.get("stage"), job.get("settings") or {}
    if stage == "checkpoint":
        return {"policy": (job.get("arguments") or {}).get("family", "act")}
    if stage == "pretrain":
        policy = next((name for name in ("diffusion", "fact") if name in settings), "act")
        return {
            "policy": policy,
            "algorithm": IMITATION_WITH_FAILURES if "failure_loss" in settings else IMITATION,
        }
    if stage == "posttrain":
        return {"policy": "act", "algorithm": "pac-act-plus" if "plus" in settings else "pac-act"}
    if stage in ("teach", "speedup"):
        return {"policy": "act", "algorithm": "dagger" if stage == "teach" else "act-fast"}
    return {}


class StageJob(Settings):
    """All that decides a stage's output. An id has one output, so an input's id stands for its content."""

    stage: str
    task: str
    task_version: int
    policy: str | None = None
    """The kind of policy that the job makes or runs."""
    algorithm: str | None = None
    """What trains it."""
    seed: int | None
    settings: dict[str, Any]
    """The settings that the job reads, by group."""
    input: str | None
    """The id of the job whose output this one reads."""
    made_with: dict[str, str]
    salt: str
    """Not empty when the user asked for no reuse."""
    chunk_size: int | None
    """K of the policy that the job makes or reads."""
    episode_seeds: tuple[SeedRange, ...]
    """The episodes that this job and its ancestors have seen."""
    arguments: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)
    """What no setting says: a policy server, an import's facts, or what an on-demand job is to do."""
    cell: JobCell | None = None
    """The cell that it runs in. Its files reach the job as the first of its inputs."""

    @model_validator(mode="after")
    def _know_cell(self) -> Self:
        if self.cell:
            self.cell.facts.register()
        return self

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        if isinstance(stored, dict) and "policy" not in stored:
            return stored | _names_in_format_1(stored)
        return stored

    @cached_property
    def id(self) -> str:
        """A hash of the description. The policy and the algorithm count through the code in `made_with`."""
        description = self.model_dump(exclude_defaults=True, exclude={"policy", "algorithm"})
        return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:20]

    @cached_property
    def recipe(self) -> Recipe:
        """The job's settings, and its task's defaults for all the others."""
        defaults = default_settings(TASKS[self.task]) if self.task in TASKS else {}
        groups = {}
        for name, group in GROUPS.items():
            values = defaults.get(name, {}) | self.settings.get(name, {})
            # A page may ask about the job of a package that is no longer installed.
            groups[name] = {key: value for key, value in values.items() if key in group.model_fields}
        return Recipe.model_validate(groups)

    @property
    def observes_true_state(self) -> bool:
        """Whether the job's policy, or one trained on its dataset, is shown the simulator's state."""
        return self.settings.get("scene", {}).get("observe") == "true-state"

    @property
    def sources(self) -> list[str]:
        """The ids of the jobs that must have finished before it starts: its cell's import, and its input."""
        return [job_id for job_id in (self.cell.job if self.cell else None, self.input) if job_id]

    @property
    def is_foreign_checkpoint(self) -> bool:
        """Whether it imports a checkpoint that only LeRobot's own code can run."""
        return self.stage == "checkpoint" and self.policy is None

    @property
    def updates(self) -> int:
        """The gradient steps of a pretraining job."""
        schedule = self.recipe.of(POLICIES[str(self.policy)].settings).schedule()
        return max(1, round(schedule.update_factor * self.recipe.pretrain.updates))


class Run(Settings):
    """One variant at one training seed, and the ids of its jobs by stage."""

    variant: str
    method: str
    seed: int
    jobs: dict[str, str]
    starts_from: str | None = None
    """The variant that holds the checkpoint from which this one was post-trained."""

    @property
    def checkpoint_job(self) -> str:
        """The job whose policy is tested."""
        latest_first = ("posttrain", "speedup", "teach", "imitate", "pretrain", "connect")
        return next(self.jobs[key] for key in latest_first if key in self.jobs)

    @property
    def last_job(self) -> str:
        """Its test, if it has a task to be tested on."""
        return self.jobs.get("evaluate") or self.checkpoint_job


class Plan(Settings):
    """The jobs of an experiment, and the runs that they make up."""

    jobs: dict[str, StageJob]
    """By id, inputs first. Stored datasets and checkpoints are among them, with their ancestors."""
    runs: tuple[Run, ...]
    stored: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    """Finished jobs that Resume kept in their place, although today's code would make other ones."""
    retired: tuple[str, ...] = ()
    """The jobs of finished runs that Resume could not carry on from, and kept beside the new ones."""

    def chain(self, job_id: str | None) -> list[StageJob]:
        """Return a job after all that it was made from."""
        job = self.jobs.get(job_id or "")
        return [*self.chain(job.input), job] if job else []

    def needs(self, job_id: str) -> list[StageJob]:
        """Return the jobs whose files a job is given: its cell's import, and then all that it was made from."""
        *earlier, job = self.chain(job_id)
        return [self.jobs[job.cell.job], *earlier] if job.cell else earlier

    def swept(self, run: Run) -> dict[str, SweptValue]:
        """Return a run's point of the sweep, by `group.setting`."""
        parts = key_parts(run.variant)
        if "(start)" not in parts.ending:
            return parts.point
        # A start is named after the first run that needs it, whose later stages read more settings than it does.
        read = {group for job in self.chain(run.last_job) for group in job.settings}
        return {path: value for path, value in parts.point.items() if path.partition(".")[0] in read}

    @cached_property
    def _first_runs(self) -> dict[str, Run]:
        return {job_id: run for run in reversed(self.runs) for job_id in run.jobs.values()}

    @cached_property
    def _has_several_seeds(self) -> bool:
        return len({run.seed for run in self.runs}) > 1

    def describe(self, job_id: str) -> str:
        """Put a job in words, such as `Post-train pac-act, seed 22`, by the first run that needs it."""
        job = self.jobs[job_id]
        title = STAGES[job.stage].title
        if job.stage in (*IMPORTS, "connect"):
            return f"{title} {job.arguments['name']}"
        if job_id in self.stored:
            return f"{title}, stored"
        if job.stage == "collect":
            return f"Collect {job.settings['demos']['episodes']:,} demonstrations"
        run = self._first_runs[job_id]
        label = short_label(run.variant)
        words = f"{title} of {label}" if job.stage == "failures" else f"{title} {label}"
        if self._has_several_seeds:
            words += f", seed {run.seed}"
        if run.jobs.get(DRAFT) == job_id:
            words += ", first round"
        return words
