"""The card that comes with each download of a policy."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pacact_engine.analysis.episodes import faults_of
from pacact_engine.analysis.recordings import stored_measures
from pacact_engine.analysis.resources import teacher_steps, true_state_text, true_state_users
from pacact_engine.analysis.statistics import rate
from pacact_engine.analysis.tables.description import Cell, Column, Table
from pacact_engine.analysis.tables.export import export
from pacact_engine.core.errors import PacactError
from pacact_engine.core.features import (
    ACTION,
    BASE_ACTIONS,
    ENVIRONMENT_STATE,
    FORCE,
    STATE,
    TIP_HISTORY,
    is_depth,
    split_key,
)
from pacact_engine.data.dataset import Dataset
from pacact_engine.interop.exporting.history import Finished, History
from pacact_engine.interop.exporting.onnx_names import NOISE, OPSET, noise_shape
from pacact_engine.planning.plan import RUN_SETTINGS
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.policies.limits import Limits, as_stored
from pacact_engine.robots.tip_history import SPACING_M
from pacact_engine.spec.catalog import POLICIES, STAGES
from pacact_engine.spec.fields import shown

CARD = "README.md"

_USE = {
    "pacact": "Load this folder with `pacact_engine.inference.load_policy`, or serve it with `pacact policy serve`.",
    "lerobot": "Load this folder with LeRobot's `ACTPolicy.from_pretrained` and `make_pre_post_processors`. "
    "LeRobot takes images as (3, height, width) floats from 0 to 1.",
    "onnx": f"Run `policy.onnx` (opset {OPSET}) with ONNX Runtime. "
    "Give each input a leading axis of 1, and vectors as float32. "
    "The output `actions` is (1, steps, size), ready to execute: normalisation, relative actions and pace are inside.",
}
_ENFORCED = {
    "pacact": "`load_policy` and `pacact policy serve` hold actions to these limits, and refuse inputs beyond them.",
    "lerobot": "LeRobot enforces none of these limits. Your own program must.",
    "onnx": "The file holds its actions to these limits. It cannot refuse an input, so check those yourself.",
}
_UNITS = {
    ENVIRONMENT_STATE: "the simulator's state, which a real robot lacks",
    FORCE: "force in N and torque in N m at the wrist, less the tool's weight",
    TIP_HISTORY: f"past tip positions less the present one, in metres, {1e3 * SPACING_M:g} mm apart, newest first",
}
_UNKNOWN_UNITS = "as in the data that it was trained on"
_TRAINING_UNITS = {"updates": "updates", "environment_steps": "control steps"}


def _table(columns: Sequence[str | Column], rows: list[list[Cell]], note: str = "") -> str:
    titled = [Column(column) if isinstance(column, str) else column for column in columns]
    return export(Table("", titled, rows, note), "md").decode().strip()


def _units(config: PolicyConfig, key: str, order: str | None) -> str:
    name, age = split_key(key)
    if age:
        return f"{name}, as it was {age} control {'step' if age == 1 else 'steps'} before"
    if key in config.cameras:
        return "depth in mm, uint16" if is_depth(config.inputs[key]) else "RGB, uint8"
    if key == BASE_ACTIONS:
        return "the chunk that the corrected policy server gives for this observation"
    if key in (ACTION, STATE):
        words = str(config.trained_on.get("action" if key == ACTION else "state") or _UNKNOWN_UNITS)
        # A checkpoint without a task starts these words with the order, which has its own column.
        return words.removeprefix(f"{order}, ")
    return _UNITS.get(key, _UNKNOWN_UNITS) if config.arm else _UNKNOWN_UNITS


def _component_names(folder: Path | None) -> dict[str, str]:
    """Return the names of each vector's components in order, where the dataset gives any."""
    if folder is None:
        return {}
    try:
        dataset = Dataset(folder)
    except PacactError:
        return {}  # An imported checkpoint or an archive has no dataset, and a damaged one must not stop a download.
    return {key: ", ".join(dataset.names(key)) for key in dataset.signals if dataset.has_names(key)}


def _interface(config: PolicyConfig, dataset: Path | None) -> Iterator[str]:
    names = _component_names(dataset)
    rows: list[list[Cell]] = [
        [key, " × ".join(map(str, shape)), names.get(key), _units(config, key, names.get(key))]
        for key, shape in (config.inputs | {ACTION: (config.action_size,)}).items()
    ]
    yield _table(("Name", "Shape", "Order", "Units"), rows)
    control_hz = config.trained_on.get("control_hz")
    control_rate = f"{control_hz} Hz" if control_hz else "the rate of its training data"
    yield f"Execute one action in each control step, at {control_rate}. Look again after {config.executed_steps}."
    if config.ensemble_decay is not None:
        yield (
            f"Each call predicts {config.predicted_steps} actions. Average all predictions for a step, "
            f"the i-th oldest with the weight exp(-{config.ensemble_decay:g} i)."
        )


def _noise(config: PolicyConfig, kind: str) -> Iterator[str]:
    if kind == "onnx" and POLICIES[config.policy].samples:
        yield (
            f"The file also takes `{NOISE}`, as float32. For the actions that `load_policy` gives, pass "
            f"`numpy.random.default_rng([0, call]).normal(size={noise_shape(config)})`, "
            "where `call` counts the episode's calls from 0."
        )


def _action_limits(config: PolicyConfig, limits: Limits) -> str:
    unlimited = (None,) * config.action_size
    columns = {
        "Lowest": limits.actions.low if limits.actions else unlimited,
        "Highest": limits.actions.high if limits.actions else unlimited,
        "Largest step": limits.max_step or unlimited,
        "Largest lead": limits.max_lead or unlimited,
    }
    rows: list[list[Cell]] = [
        [f"{ACTION}[{index}]", *values] for index, values in enumerate(zip(*columns.values(), strict=True))
    ]
    note = (
        "A step is the change from one action of a chunk to the next, or the size of an increment. The lead is the "
        "distance of a chunk's first action from where the robot is. Where there is no number, there is no limit."
    )
    return _table(("Action", *(Column(title, ".4g") for title in columns)), rows, note)


def _limits(config: PolicyConfig, kind: str) -> Iterator[str]:
    limits = config.limits or Limits()
    yield _ENFORCED[kind]
    yield _action_limits(config, limits)
    rows: list[list[Cell]] = []
    for key, seen in limits.training_inputs.items():
        accepted = limits.accepted_inputs(key)
        assert accepted
        ends = zip(seen.low, seen.high, *map(as_stored, accepted), strict=True)
        rows += [[f"{key}[{index}]", *values] for index, values in enumerate(ends)]
    if rows:
        titles = ("Lowest in training", "Highest in training", "Lowest accepted", "Highest accepted")
        yield _table(("Input", *(Column(title, ".4g") for title in titles)), rows)


def _contribution(made: Finished) -> Iterator[str]:
    """Say what a job added to the weights. Training that came after the chosen checkpoint added nothing."""
    job, result = made
    if name := job.arguments.get("name"):
        yield name
    if "episodes" in result:
        yield f"{result['episodes']:,} {'scripted episodes' if job.stage == 'collect' else 'episodes'}"
    for key, unit in _TRAINING_UNITS.items():
        if result.get(key) and result["chosen_step"]:
            yield f"chosen after {result['chosen_step']:,} of {result[key]:,} {unit}"
        elif key in result:
            yield f"chosen before the first of its {unit}: they added nothing"
    if result.get("speed"):
        yield f"played {result['speed']:g} times as fast"
    if not result:
        yield "unfinished"


def _lineage(lineage: Sequence[Finished]) -> str:
    rows: list[list[Cell]] = [
        [
            STAGES[made.job.stage].title,
            made.job.id,
            made.job.seed,
            ", ".join(_contribution(made)),
            made.result.get("software", {}).get("pacact"),
        ]
        for made in lineage
    ]
    return _table(("Stage", "Job", "Seed", "What", "pacact"), rows) if rows else "Unknown."


def _privileges(lineage: Sequence[Finished]) -> Iterator[str]:
    """Say what the training had that a real robot would not offer."""
    if labelled := teacher_steps(lineage):
        yield f"A teacher labelled {labelled:,} control steps of its training."
    users = true_state_users(made.job for made in lineage)
    if users:
        deployed = (
            "It needs that state to run." if "policy" in users else "It does not need that state to run."
        )
        yield f"The simulator's true state was seen by its {true_state_text(users)}. {deployed}"


def _test_rows(test: Finished) -> Iterator[list[Cell]]:
    job, result = test
    protocols = {row["protocol"] for row in result["rows"]}
    protocol = "completion" if "completion" in protocols else protocols.pop()
    changes = [f"{key} = {shown(value)}" for key, value in job.arguments.get(RUN_SETTINGS, {}).items()]
    for row in (row for row in result["rows"] if row["protocol"] == protocol):
        measures = stored_measures(row, job.task)
        yield [
            f"{job.task} v{job.task_version}",
            protocol,
            ", ".join([row["condition"], *changes]),
            job.recipe.evaluation.first_seed,
            measures["episodes"],
            rate(measures["successes"], measures["episodes"]),
            faults_of(measures),
            measures["mean_steps"],
            measures["max_peak_force_n"],
        ]


def _results(history: History) -> Iterator[str]:
    if rows := [row for test in history.tests for row in _test_rows(test)]:
        setting = ("Task", "Protocol", "Condition", "First seed", "Episodes")
        outcome = ("Success (%)", "Faults", "Mean steps", "Largest peak (N)")
        note = "In simulation, with 95% Wilson intervals. It has not been tested on a real robot."
        yield _table((*setting, *outcome), rows, note)
        return
    result = history.lineage[-1].result if history.lineage else {}
    if "l1" not in result.get("validation", {}):
        yield "It has not been tested."
        return
    columns = (Column("L1 error (normalised)", ".3f"), Column("Error (the actions' units)", ".3g"))
    errors = [result["validation"]["l1"], result["validation"]["error"], len(result["held_out_episodes"])]
    yield "It has been validated offline only, on episodes of its dataset that it was not trained on."
    note = "The checkpoint was chosen on these episodes, and low error is not success."
    yield _table((*columns, "Held-out episodes"), [errors], note)


def card(config: PolicyConfig, kind: str, history: History) -> bytes:
    """Return the card, as Markdown, of a policy in the format `kind`: `pacact`, `lerobot` or `onnx`."""
    parts = [
        f"# Policy {history.lineage[-1].job.id}" if history.lineage else "# Policy",
        _USE[kind],
        "## Inputs and actions",
        *_interface(config, history.dataset),
        *_noise(config, kind),
        "## Limits",
        *_limits(config, kind),
        "## Lineage",
        _lineage(history.lineage),
        *_privileges(history.lineage),
        "## Test results",
        *_results(history),
    ]
    return "\n\n".join(parts).encode() + b"\n"
