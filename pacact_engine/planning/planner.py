"""A spec to its graph of stage jobs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.planning.fingerprint import fingerprint, tools
from pacact_engine.planning.fitting import differences, nearest_scene
from pacact_engine.planning.plan import DRAFT, IMPORTS, Plan, Run, StageJob
from pacact_engine.spec.catalog import METHODS, STAGES
from pacact_engine.spec.checking import seed_ranges
from pacact_engine.spec.experiment import EVERY_SEED, Spec
from pacact_engine.spec.resolve import Variant, variants
from pacact_engine.spec.servers import Server
from pacact_engine.spec.settings import Recipe
from pacact_engine.spec.task_info import OFFLINE
from pacact_engine.spec.tasks import TASKS

FindStored = Callable[[str], StageJob | None]
"""Looks up a finished job by id."""


@dataclass(frozen=True)
class Servers:
    known: dict[str, Server] = field(default_factory=dict)
    occasion: str = ""
    """What a server runs can change unseen, so its tests are shared only within one occasion."""


class _Planner:
    def __init__(self, spec: Spec, find_stored: FindStored, salt: str, servers: Servers) -> None:
        self.spec, self.find_stored, self.salt, self.servers = spec, find_stored, salt, servers
        self.code: dict[str, dict[str, str]] = {}
        self.jobs: dict[str, StageJob] = {}
        self.found: dict[str, StageJob] = {}

    def add(
        self, stage: str, recipe: Recipe, seed: int | None, parent: str | None, *more: str, **arguments: Any
    ) -> str:
        """`more` are groups of settings that the stage reads for this method alone."""
        groups = (*STAGES[stage].groups, *more)
        before = self.jobs[parent] if parent else None
        seen = before.episode_seeds if before else ()
        own = [seeds for seeds in seed_ranges(recipe) if seeds.group in groups and seeds not in seen]
        if problems := [problem for seeds in own for old in seen if (problem := seeds.overlap(old))]:
            raise SpecError(*problems)
        chunk_size = before and before.chunk_size
        if stage == "pretrain":
            chunk_size = getattr(recipe, more[0] if more else "act").chunk_size
        if stage == "posttrain" and chunk_size and recipe.posttrain.chunk_steps > chunk_size:
            raise SpecError(Problem("posttrain.chunk_steps", f"is above the checkpoint's K = {chunk_size}"))
        if stage not in self.code:
            self.code[stage] = fingerprint(stage, self.spec.task)
        job = StageJob(
            stage=stage,
            task=self.spec.task,
            task_version=TASKS[self.spec.task].version,
            seed=seed,
            settings=recipe.model_dump(mode="json", include=set(groups)),
            input=parent,
            made_with=self.code[stage] | tools(stage, recipe),
            salt=self.salt,
            chunk_size=chunk_size,
            episode_seeds=(*seen, *own),
            arguments=arguments,
        )
        self.jobs[job.id] = job
        return job.id

    def _check_fit(self, job: StageJob, field: str, recipe: Recipe) -> None:
        task = self.spec.task
        if task == OFFLINE or not (found := differences(job.arguments, task, recipe.scene)):
            return
        scene = nearest_scene(job.arguments, task)
        if not differences(job.arguments, task, recipe.scene.model_copy(update=scene)):
            raise SpecError(
                *(
                    Problem(f"scene.{key}", f"must be {value} for this {job.stage}")
                    for key, value in scene.items()
                )
            )
        hint = f". It can still be pretrained on, with `task: {OFFLINE}`" * (job.stage == "dataset")
        raise SpecError(Problem(field, f"does not fit {task}. {'; '.join(found)}{hint}"))

    def stored(self, job_id: str, field: str, stages: tuple[str, ...], recipe: Recipe) -> str:
        job = self.find_stored(job_id)
        if job is None or job.stage not in stages:
            raise SpecError(Problem(field, f"no finished {' or '.join(stages)} job has the id {job_id}"))
        if job.stage in IMPORTS:
            self._check_fit(job, field, recipe)
        elif (job.task, job.task_version) != (self.spec.task, TASKS[self.spec.task].version):
            raise SpecError(Problem(field, f"was made for version {job.task_version} of {job.task}"))
        else:
            for name, value in job.recipe.scene:
                if getattr(recipe.scene, name) != value:
                    raise SpecError(
                        Problem(f"scene.{name}", f"must be {value}, as in the stored job {job_id}")
                    )
        self._keep(job)
        return job_id

    def _keep(self, job: StageJob) -> None:
        if job.input and (before := self.find_stored(job.input)):
            self._keep(before)
        self.jobs[job.id] = self.found[job.id] = job

    def _checkpoint(self, variant: Variant, seed: int) -> str:
        stages = tuple(name for name, stage in STAGES.items() if stage.trains)
        if not (job_id := variant.checkpoint.get(EVERY_SEED) or variant.checkpoint.get(str(seed))):
            raise SpecError(Problem("methods.checkpoint", f"has no job id for seed {seed}"))
        family = self.jobs[self.stored(job_id, "methods.checkpoint", stages, variant.recipe)].family
        if family != METHODS[variant.method].family:
            raise SpecError(Problem("methods.checkpoint", f"is of the method {family}, not {variant.method}"))
        return job_id

    def _connection(self, name: str, recipe: Recipe) -> str:
        if name not in (known := self.servers.known):
            message = f"no policy server is registered as {name}. There are: {', '.join(known) or 'none'}"
            raise SpecError(Problem("methods.server", message))
        server = known[name].model_dump(mode="json")
        shown = TASKS[self.spec.task].observed(recipe.scene)
        if unknown := [key for key in server["keys"] if key not in shown]:
            message = f"{name} wants {unknown[0]}, and {self.spec.task} shows {', '.join(shown)}"
            raise SpecError(Problem("methods.server", message))
        return self.add(
            "connect", recipe, None, None, name=name, server=server, occasion=self.servers.occasion
        )

    def start(self, variant: Variant, seed: int) -> dict[str, str]:
        """The jobs that lead to the variant's first policy. A stored checkpoint stands in for pretraining."""
        recipe, family = variant.recipe, METHODS[variant.method].family
        if variant.server:
            return {"connect": self._connection(variant.server, recipe)}
        if variant.checkpoint:
            return {"pretrain": self._checkpoint(variant, seed)}
        if self.spec.dataset:
            dataset = self.stored(self.spec.dataset, "dataset", ("collect", "dataset"), recipe)
        else:
            dataset = self.add("collect", recipe, None, None)
        first = self.add("pretrain", recipe, seed, dataset, *([] if family == "act" else [family]))
        if family != "fact" or not recipe.failures.episodes:
            return {"collect": dataset, "pretrain": first}
        failures = self.add("failures", recipe, None, first)
        second = self.add("pretrain", recipe, seed, failures, family, "failure_loss")
        return {"collect": dataset, DRAFT: first, "failures": failures, "pretrain": second}

    def _improved(self, variant: Variant, seed: int, jobs: dict[str, str], stage: str) -> dict[str, str]:
        recipe, method, start = variant.recipe, METHODS[variant.method], jobs["pretrain"]
        # Only pretraining leaves the demonstrations that a teacher needs.
        if method.taught and recipe.teaching.steps and self.jobs[start].stage == "pretrain":
            start = self.add("teach", recipe, seed, start)
            jobs = {**jobs, "teach": start}
        trained = self.add(stage, recipe, seed, start, *method.groups)
        return {**jobs, stage: trained, "evaluate": self.add("evaluate", recipe, None, trained)}

    def runs(self, seed: int) -> list[Run]:
        runs: list[Run] = []
        for variant in sorted(variants(self.spec), key=lambda one: bool(METHODS[one.method].stage)):
            method, jobs, before = METHODS[variant.method], self.start(variant, seed), None
            if self.spec.task != OFFLINE:
                sampling = ["sampling"] * (method.family in ("diffusion", "fact"))
                jobs["evaluate"] = self.add("evaluate", variant.recipe, None, [*jobs.values()][-1], *sampling)
            if method.stage:
                # A post-trained policy is always tested beside the checkpoint that it started from.
                before = next((run.variant for run in runs if run.last_job == jobs["evaluate"]), None)
                if before is None:
                    before = f"{variant.label} (start)"
                    runs.append(Run(variant=before, method="act", seed=seed, jobs=jobs))
                jobs = self._improved(variant, seed, jobs, method.stage)
            runs.append(
                Run(variant=variant.label, method=variant.method, seed=seed, jobs=jobs, starts_from=before)
            )
        return runs


def make_plan(
    spec: Spec, find_stored: FindStored = lambda _: None, salt: str = "", servers: Servers | None = None
) -> Plan:
    planner = _Planner(spec, find_stored, salt, servers or Servers())
    runs = tuple(run for seed in spec.seeds for run in planner.runs(seed))
    return Plan(jobs=planner.jobs, runs=runs, stored=tuple(planner.found))
