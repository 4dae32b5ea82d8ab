"""Datasets and checkpoints of earlier jobs: whether they suit a spec, and what they settle in it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pacact_engine.core.errors import Problem, SpecError
from pacact_engine.core.features import ENVIRONMENT_STATE, FORCE, TRUE_STATE
from pacact_engine.core.files import Fetch, at_hand, read_json, reading
from pacact_engine.core.layout import DATASET, DEMONSTRATED, POLICY, RESULT
from pacact_engine.core.snapshot import read_snapshot
from pacact_engine.planning.cells import with_cell_defaults
from pacact_engine.planning.fitting import Facts, checkpoint_facts, differences, nearest_scene
from pacact_engine.planning.plan import IMPORTS, StageJob
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.in_lerobot.description import METHOD_NAME
from pacact_engine.policies.lerobot_config import CONFIG, read_config
from pacact_engine.spec.catalog import ALGORITHMS, METHODS, POLICIES, STAGES
from pacact_engine.spec.experiment import EVERY_SEED, Method, Spec, preset_spec
from pacact_engine.spec.fields import shown
from pacact_engine.spec.merging import merge
from pacact_engine.spec.resolve import check
from pacact_engine.spec.task_info import OFFLINE
from pacact_engine.spec.tasks import TASKS
from pacact_engine.spec.variants import StoredFacts, Variant, as_changes, variants


@dataclass(frozen=True)
class Stored:
    """A finished job, and the folder of its output."""

    job: StageJob
    folder: Path
    fetch: Fetch = at_hand

    @cached_property
    def config(self) -> PolicyConfig:
        """What its checkpoint declares."""
        self.fetch(self.folder / POLICY / CONFIG)
        return read_config(self.folder / POLICY)[0]

    @cached_property
    def result(self) -> dict[str, Any]:
        """What its stage returned."""
        self.fetch(self.folder / RESULT)
        with reading(self.folder / RESULT) as path:
            return read_json(path)

    @property
    def is_foreign(self) -> bool:
        """Whether it is an imported checkpoint that only LeRobot's own code can run. Such a one has no `config`."""
        return self.job.is_foreign_checkpoint

    @property
    def facts(self) -> Facts:
        """What an import asks of a task."""
        is_own_checkpoint = self.job.stage == "checkpoint" and not self.is_foreign
        return checkpoint_facts(self.config) if is_own_checkpoint else self.job.arguments

    def has_true_states(self, task: str) -> bool:
        """Return whether it holds demonstrations with the task's true state, to which a teacher can be fitted."""
        info = TASKS[task]
        if self.job.stage == "dataset":
            from pacact_engine.data.dataset import Dataset  # Loads pyarrow, which most plans never need.

            self.fetch(self.folder / DATASET / "meta")
            dataset = Dataset(self.folder / DATASET)
            feature = dataset.info.features.get(dataset.stored_names.get(TRUE_STATE, ""))
            shape = feature.shape if feature else None
        elif self.job.task_version != info.version:
            return False
        elif self.fetch(self.folder / DEMONSTRATED).exists():
            shape = read_snapshot(self.folder / DEMONSTRATED)[TRUE_STATE].shape[1:]
        else:
            return self.job.stage == "collect"
        # An import may have been recorded on another version. Only our own tasks declare their true state's size.
        return shape is not None and (not info.cameras or shape == info.inputs.get(ENVIRONMENT_STATE, shape))

    @property
    def method(self) -> str:
        """The method that made its checkpoint."""
        name = self.job.algorithm or self.config.trained_on.get("algorithm")
        if name not in ALGORITHMS:
            return self.config.policy
        users = [key for key, method in METHODS.items() if ALGORITHMS[str(name)] in method.algorithms]
        return name if name in users else users[0]


FindStored = Callable[[str], Stored | None]
"""Looks up a finished job by id."""


def _find(find_stored: FindStored, job_id: str, field: str, stages: tuple[str, ...]) -> Stored:
    stored = find_stored(job_id)
    if stored is None or stored.job.stage not in stages:
        raise SpecError(Problem(field, f"no finished {' or '.join(stages)} job has the id {job_id}"))
    return stored


def find_dataset(spec: Spec, find_stored: FindStored) -> Stored:
    """Return the dataset that a spec names."""
    return _find(find_stored, str(spec.dataset), "dataset", ("collect", "dataset"))


def find_checkpoint(spec: Spec, index: int, seed: int, find_stored: FindStored) -> Stored:
    """Return the checkpoint that one of a spec's methods starts from at a training seed."""
    entry, field = spec.methods[index], f"methods.{index}.checkpoint"
    job_id = entry.checkpoint.get(EVERY_SEED) or entry.checkpoint.get(str(seed))
    if not job_id:
        raise SpecError(Problem(field, f"has no job id for seed {seed}"))
    stored = _find(find_stored, job_id, field, tuple(name for name, stage in STAGES.items() if stage.trains))
    if stored.job.policy is None and not stored.is_foreign:
        raise SpecError(
            Problem(field, "is a policy server's correction, which cannot be run without that server")
        )
    if stored.job.policy != METHODS[entry.method].policy:
        method = METHOD_NAME if stored.is_foreign else stored.job.policy
        raise SpecError(Problem(field, f"is of the method {method}, not {entry.method}"))
    return stored


def _check_import(stored: Stored, field: str, task: str, variant: Variant) -> None:
    job, scene = stored.job, variant.recipe.scene
    facts = stored.facts
    if task == OFFLINE and job.stage == "dataset" and FORCE in facts["inputs"] and not scene.force:
        raise SpecError(
            Problem(variant.source("scene.force"), "must be true: force is among the dataset's inputs")
        )
    if task == OFFLINE or not (found := differences(facts, task, scene)):
        return
    needed = nearest_scene(facts, task)
    if not differences(facts, task, scene.model_copy(update=needed)):
        raise SpecError(
            *(
                Problem(variant.source(f"scene.{key}"), f"must be {shown(value)} for this {job.stage}")
                for key, value in needed.items()
                if getattr(scene, key) != value
            )
        )
    message = f"does not fit {task}. {'; '.join(found)}"
    if job.stage == "dataset":
        message += f". It can still be pretrained on, with `task: {OFFLINE}`"
    raise SpecError(Problem(field, message))


def check_suits(stored: Stored, field: str, task: str, variant: Variant) -> None:
    """Raise a `SpecError` unless a stored input was made for this task, and in this variant's scene."""
    job = stored.job
    if job.stage in IMPORTS:
        _check_import(stored, field, task, variant)
        return
    if job.cell and job.task != task:
        raise SpecError(Problem(field, f"was made in another cell, whose id is {job.cell.job}"))
    if job.task != task or not TASKS[task].can_use(job.task_version, job.observes_true_state):
        message = f"was made for version {job.task_version} of {job.task}"
        if job.task == task and job.observes_true_state:
            message += f", whose true state is not that of version {TASKS[task].version}"
        raise SpecError(Problem(field, message))
    for key, value in job.settings.get("scene", {}).items():
        path = f"scene.{key}"
        shapes_inputs = TASKS[task].cameras or key == "observe"
        if shapes_inputs and path in variant.usage.paths and variant.recipe.value(path) != value:
            message = f"must be {shown(value)}, as in the stored job {job.id}"
            raise SpecError(Problem(variant.source(path), message))


def _own_run_settings(spec: Spec, entry: Method, checkpoint: Stored) -> dict[str, Any]:
    """Where the spec does not say how a checkpoint is to be run, it is run as it was stored."""
    group = POLICIES[checkpoint.config.policy].settings.group
    values = {}
    for key, value in checkpoint.config.run_settings().items():
        path = f"{group}.{key}"
        is_given = path in spec.given or path in spec.sweep or key in entry.overrides.get(group, {})
        if not is_given and value != spec.value(path):
            values[path] = value
    return values


def _without_teacher(spec: Spec, index: int, source: Stored) -> dict[str, Any]:
    """Switch off the stages that need true states where there are none, unless the spec insists on them."""
    usual, values = preset_spec(spec.task, spec.preset), {}
    for algorithm in METHODS[spec.methods[index].method].algorithms:
        if not algorithm.needs_demonstrations or source.has_true_states(spec.task):
            continue
        for variant in (variant for variant in variants(spec) if variant.index == index):
            asked = variant.recipe.value(algorithm.switch)
            if asked and (asked != usual.value(algorithm.switch) or algorithm.switch in spec.sweep):
                message = (
                    f"must be 0 for {variant.label}: the teacher is fitted to the demonstrations' true states, "
                    "and its stored input has none of this version of the task"
                )
                raise SpecError(Problem(variant.source(algorithm.switch), message))
            if asked:
                values[algorithm.switch] = 0
    return values


def _chosen_force(spec: Spec, entry: Method, dataset: Stored) -> dict[str, Any]:
    """A dataset in which force was chosen as an input switches it on, unless the spec speaks of it."""
    is_given = "scene.force" in (*spec.given, *spec.sweep) or "force" in entry.overrides.get("scene", {})
    is_chosen = spec.task == OFFLINE and FORCE in dataset.job.arguments.get("inputs", {})
    return {"scene.force": True} if is_chosen and not is_given else {}


def _settled_method(spec: Spec, index: int, find_stored: FindStored) -> Method:
    entry, changes = spec.methods[index], dict[str, Any]()
    if entry.checkpoint:
        checkpoint = find_checkpoint(spec, index, spec.seeds[0], find_stored)
        if checkpoint.is_foreign or spec.task == OFFLINE:
            return entry
        values = _own_run_settings(spec, entry, checkpoint) | _without_teacher(spec, index, checkpoint)
        is_only_tested = not METHODS[entry.method].algorithms
        if is_only_tested and not entry.label and checkpoint.method != entry.method:
            changes["label"] = f"{checkpoint.method} (stored)"
    elif spec.dataset:
        dataset = find_dataset(spec, find_stored)
        values = _without_teacher(spec, index, dataset) | _chosen_force(spec, entry, dataset)
    else:
        return entry
    return entry.model_copy(update=changes | {"overrides": merge(entry.overrides, as_changes(values))})


def stored_facts(spec: Spec, find_stored: FindStored) -> StoredFacts:
    """Look up what decides which of a spec's settings have an effect."""
    checkpoints = {
        index: find_checkpoint(spec, index, spec.seeds[0], find_stored)
        for index, entry in enumerate(spec.methods)
        if entry.checkpoint
    }
    paced = [index for index, stored in checkpoints.items() if not stored.is_foreign and stored.config.paced]
    imported = bool(spec.dataset) and find_dataset(spec, find_stored).job.stage in IMPORTS
    return StoredFacts(imported, paced)


def settle(spec: Spec, find_stored: FindStored) -> Spec:
    """Write what the stored inputs decide into the methods' overrides, so that the spec says what will run."""
    spec = with_cell_defaults(spec, find_stored)
    if not spec.dataset and not any(entry.checkpoint for entry in spec.methods):
        return spec
    methods = tuple(_settled_method(spec, index, find_stored) for index in range(len(spec.methods)))
    settled = spec.model_copy(update={"methods": methods})
    check(settled, stored_facts(settled, find_stored))
    return settled
