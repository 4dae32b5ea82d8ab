"""A spec to its graph of stage jobs."""

from dataclasses import dataclass, field
from typing import Any

from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.core.layout import DATASET
from pacact_engine.planning.cells import find_cell
from pacact_engine.planning.fingerprint import Fingerprinter
from pacact_engine.planning.plan import RUN_SETTINGS, Plan, Run, StageJob
from pacact_engine.planning.stored import (
    FindStored,
    Stored,
    check_suits,
    find_checkpoint,
    find_dataset,
    settle,
    stored_facts,
)
from pacact_engine.policies.config import EXECUTION
from pacact_engine.policies.in_lerobot.description import POLICIES_WITHOUT_LANGUAGE, LeRobotSettings
from pacact_engine.spec.catalog import ALGORITHMS, METHODS, POLICIES, REWARDS, STAGES
from pacact_engine.spec.experiment import Spec, preset_spec
from pacact_engine.spec.seeds import seed_ranges
from pacact_engine.spec.servers import REMOTE_NAME, Server
from pacact_engine.spec.task_info import OFFLINE
from pacact_engine.spec.tasks import TASKS
from pacact_engine.spec.usage import StageUse
from pacact_engine.spec.variants import Variant, variants


@dataclass(frozen=True)
class Servers:
    """The policy servers that a spec may name."""

    known: dict[str, Server] = field(default_factory=dict)
    occasion: str = ""
    """What a server runs can change unseen, so its tests are shared only within one occasion."""


@dataclass
class _Start:
    """The first policy of a run."""

    jobs: dict[str, str]
    method: str
    """The method that made it."""
    run_settings: dict[str, Any] = field(default_factory=dict)
    """Where a stored checkpoint is to be run otherwise than it was stored."""

    @property
    def job(self) -> str:
        return list(self.jobs.values())[-1]

    @property
    def arguments(self) -> dict[str, Any]:
        return {RUN_SETTINGS: self.run_settings} if self.run_settings else {}


def _without_execution(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return a start's arguments for an algorithm that executes chunks in its own way, but samples as it is told."""
    kept = {key: value for key, value in arguments.get(RUN_SETTINGS, {}).items() if key not in EXECUTION}
    return {RUN_SETTINGS: kept} if kept else {}


def _is_same_test(first: StageJob, second: StageJob) -> bool:
    """Return whether two tests are of one policy, and differ at most in the conditions after their first."""

    def essence(job: StageJob) -> tuple[Any, ...]:
        evaluation = job.settings["evaluation"]
        in_first_condition = evaluation | {"conditions": evaluation["conditions"][:1]}
        return job.input, job.arguments, job.settings | {"evaluation": in_first_condition}

    return essence(first) == essence(second)


class _Planner:
    def __init__(self, spec: Spec, find_stored: FindStored, salt: str, servers: Servers) -> None:
        self.spec = spec
        self.find_stored = find_stored
        self.salt = salt
        self.servers = servers
        self.fingerprinter = Fingerprinter()
        self.usual = preset_spec(spec.task, "quick")
        self.jobs: dict[str, StageJob] = {}
        self.stored: dict[str, None] = {}
        self.cell = find_cell(spec, find_stored)
        self.task = self.cell.facts.task if self.cell else spec.task
        if self.cell and (stored := find_stored(self.cell.job)):
            self._keep(stored)

    def _settings(self, use: StageUse, variant: Variant) -> dict[str, Any]:
        """A reward term that is off, as by default, is left out, so that installing one changes no job."""
        paths = use.paths - {
            path
            for path in (f"reward.{name}" for name in REWARDS)
            if not variant.recipe.value(path) and not self.usual.value(path)
        }
        include: dict[str, Any] = {}
        for group, _, key in (path.partition(".") for path in paths):
            include.setdefault(group, set()).add(key)
        return variant.recipe.model_dump(mode="json", include=include)

    def make(
        self, use: StageUse, variant: Variant, seed: int, parent: str | None, arguments: dict[str, Any]
    ) -> StageJob:
        """Return one of a variant's jobs."""
        before = self.jobs[parent] if parent else None
        seen = before.episode_seeds if before else ()
        own = [seeds for seeds in seed_ranges(variant.recipe, use.paths) if seeds not in seen]
        if problems := [problem for seeds in own for old in seen if (problem := seeds.overlap(old))]:
            raise SpecError(*problems)

        policy = None if use.stage == "collect" else METHODS[variant.entry.method].policy
        chunk_size = before.chunk_size if before else None
        if policy and use.stage == "pretrain":
            chunk_size = variant.recipe.of(POLICIES[policy].settings).chunk_size
        job = StageJob(
            stage=use.stage,
            task=self.task,
            task_version=TASKS[self.task].version,
            policy=policy,
            algorithm=use.algorithm,
            seed=seed if STAGES[use.stage].trains else None,
            settings=self._settings(use, variant),
            input=parent,
            made_with={},
            salt=self.salt,
            chunk_size=chunk_size,
            episode_seeds=(*seen, *own),
            arguments=arguments,
            cell=self.cell,
        )
        return self.fingerprinter.stamped(job)

    def add(
        self, use: StageUse, variant: Variant, seed: int, parent: str | None, arguments: dict[str, Any]
    ) -> str:
        """Add one of a variant's jobs to the plan, and return its id."""
        job = self.make(use, variant, seed, parent, arguments)
        self.jobs[job.id] = job
        return job.id

    def _keep(self, stored: Stored) -> str:
        """Add a stored job to the plan, after all that it was made from."""
        job = stored.job
        if job.input and (before := self.find_stored(job.input)):
            self._keep(before)
        self.jobs[job.id] = job
        self.stored[job.id] = None
        return job.id

    def _from_foreign(self, variant: Variant, stored: Stored) -> _Start:
        family = stored.facts["family"]
        if variant.recipe.of(LeRobotSettings).instruction and family in POLICIES_WITHOUT_LANGUAGE:
            message = f"has no effect on {variant.label}: a {family} policy reads no language"
            raise SpecError(Problem(variant.source("lerobot.instruction"), message))
        return _Start({"pretrain": self._keep(stored)}, variant.entry.method)

    def _has_its_dataset(self, stored: Stored) -> bool:
        """Return whether a checkpoint comes straight from pretraining, on a dataset that is still stored."""
        source = self.find_stored(stored.job.input or "") if stored.job.stage == "pretrain" else None
        return source is not None and source.fetch(source.folder / DATASET / "meta").parent.exists()

    def _from_checkpoint(self, variant: Variant, seed: int) -> _Start:
        stored = find_checkpoint(self.spec, variant.index, seed, self.find_stored)
        if self.spec.task == OFFLINE:
            # Nothing runs it. It is in the plan so that its real trials can be compared and reported.
            return _Start({"pretrain": self._keep(stored)}, variant.entry.method)
        check_suits(stored, f"methods.{variant.index}.checkpoint", self.task, variant)
        is_pretrained_further = any(use.stage == "imitate" for use in variant.usage.improvements)
        if is_pretrained_further and not self._has_its_dataset(stored):
            message = (
                f"cannot be pretrained further by {variant.entry.method}, which needs the checkpoint of a "
                "pretraining job, and that job's dataset"
            )
            raise SpecError(Problem(f"methods.{variant.index}.checkpoint", message))
        if stored.is_foreign:
            return self._from_foreign(variant, stored)
        config = stored.config
        if config.corrected and not all(
            ALGORITHMS[str(use.algorithm)].trains_correction for use in variant.usage.improvements
        ):
            message = f"is a frozen policy with a correction, which {variant.entry.method} cannot train"
            raise SpecError(Problem(f"methods.{variant.index}.checkpoint", message))
        group = POLICIES[config.policy].settings
        wanted = variant.recipe.of(group).model_dump(mode="json")
        run_settings = {
            key: wanted[key] for key, value in config.run_settings().items() if wanted[key] != value
        }

        as_stored = config.with_run_settings(run_settings).own_settings()
        problems = [
            problem
            for problem in as_stored.problems(variant.situation)
            if problem.field in variant.usage.paths
        ]
        for algorithm in METHODS[variant.entry.method].algorithms:
            if (
                algorithm.executed_steps
                and variant.recipe.value(algorithm.executed_steps) > as_stored.chunk_size
            ):
                problems.append(
                    Problem(algorithm.executed_steps, f"is above the checkpoint's K = {as_stored.chunk_size}")
                )
        if problems:
            raise SpecError(
                *(Problem(variant.source(problem.field), problem.message) for problem in problems)
            )
        return _Start({"pretrain": self._keep(stored)}, stored.method, run_settings)

    def _server_arguments(self, variant: Variant) -> dict[str, Any]:
        name, known, where = variant.entry.server, self.servers.known, f"methods.{variant.index}.server"
        if name not in known:
            message = f"no policy server is registered as {name}. There are: {', '.join(known) or 'none'}"
            raise SpecError(Problem(where, message))
        server = known[name].model_dump(mode="json")
        offered = TASKS[self.task].observed(variant.recipe.scene)
        if unknown := [key for key in server["keys"] if key not in offered]:
            message = f"{name} wants {unknown[0]}, and {self.spec.task} shows {', '.join(offered)}"
            raise SpecError(Problem(where, message))
        return {"name": name, "server": server, "occasion": self.servers.occasion}

    def _start(self, variant: Variant, seed: int) -> _Start:
        entry = variant.entry
        if entry.checkpoint:
            return self._from_checkpoint(variant, seed)
        jobs, parent = {}, None
        if self.spec.dataset and not entry.server:
            dataset = find_dataset(self.spec, self.find_stored)
            check_suits(dataset, "dataset", self.task, variant)
            parent = jobs["collect"] = self._keep(dataset)
        arguments = self._server_arguments(variant) if entry.server else {}
        for use in variant.usage.start:
            parent = jobs[use.key] = self.add(use, variant, seed, parent, arguments)
        return _Start(jobs, METHODS[entry.method].policy or REMOTE_NAME)

    def _improved(self, variant: Variant, seed: int, start: _Start) -> dict[str, str]:
        jobs, parent, arguments = dict(start.jobs), start.job, start.arguments
        for use in variant.usage.improvements:
            if ALGORITHMS[str(use.algorithm)].executed_steps:
                arguments = _without_execution(arguments)
            parent = jobs[use.key] = self.add(use, variant, seed, parent, arguments)
            arguments = {}
        assert variant.usage.test
        return jobs | {"evaluate": self.add(variant.usage.test, variant, seed, parent, {})}

    def _start_run(self, variant: Variant, seed: int, start: _Start, runs: list[Run]) -> Run:
        """Return the run among `runs` that tests a variant's start, or else a new one."""
        assert variant.usage.test
        test = self.make(variant.usage.test, variant, seed, start.job, start.arguments)
        alike = [run for run in runs if _is_same_test(self.jobs[run.last_job], test)]
        if alike:
            return next((run for run in alike if run.last_job == test.id), alike[0])
        self.jobs[test.id] = test
        jobs = start.jobs | {"evaluate": test.id}
        return Run(variant=f"{variant.label} (start)", method=start.method, seed=seed, jobs=jobs)

    def runs(self, ordered: list[Variant], seed: int) -> list[Run]:
        """Return the runs of one training seed."""
        runs: list[Run] = []
        for variant in ordered:
            start = self._start(variant, seed)
            if not METHODS[variant.entry.method].algorithms:
                jobs = dict(start.jobs)
                if variant.usage.test:
                    jobs["evaluate"] = self.add(variant.usage.test, variant, seed, start.job, start.arguments)
                runs.append(Run(variant=variant.label, method=start.method, seed=seed, jobs=jobs))
                continue
            # A post-trained policy is always tested beside the checkpoint that it started from.
            before = self._start_run(variant, seed, start, runs)
            if before not in runs:
                runs.append(before)
            jobs = self._improved(variant, seed, start)
            runs.append(
                Run(
                    variant=variant.label,
                    method=variant.entry.method,
                    seed=seed,
                    jobs=jobs,
                    starts_from=before.variant,
                )
            )
        return runs


def make_plan(
    spec: Spec, find_stored: FindStored = lambda _: None, salt: str = "", servers: Servers | None = None
) -> Plan:
    """Plan a resolved spec. Store it as `stored.settle` gives it, which is how it is planned."""
    spec = settle(spec, find_stored)
    every = variants(spec, stored_facts(spec, find_stored))
    starts_first = sorted(every, key=lambda variant: bool(METHODS[variant.entry.method].algorithms))
    planner = _Planner(spec, find_stored, salt, servers or Servers())
    runs = tuple(run for seed in spec.seeds for run in planner.runs(starts_first, seed))
    return Plan(jobs=planner.jobs, runs=runs, stored=tuple(planner.stored))
