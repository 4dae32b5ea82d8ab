"""The card that comes with each download of a policy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pacact_engine.analysis.statistics import rate
from pacact_engine.analysis.tables.description import Cell, Column, Table
from pacact_engine.analysis.tables.export import export
from pacact_engine.core.features import ENVIRONMENT_STATE, FORCE, STATE, TIP_HISTORY
from pacact_engine.core.files import read_json
from pacact_engine.core.layout import JOB, RESULT
from pacact_engine.planning.plan import StageJob
from pacact_engine.policies.config import PolicyConfig
from pacact_engine.robots.tip_history import SPACING_M
from pacact_engine.spec.catalog import STAGES

CARD = "README.md"
Finished = tuple[StageJob, dict[str, Any]]
"""A job and its result."""

_USE = {
    "pacact": "Load this folder with `pacact_engine.inference.load_policy`, or serve it with `pacact policy serve`.",
    "lerobot": "Load this folder with LeRobot's `ACTPolicy.from_pretrained` and `make_pre_post_processors`. "
    "LeRobot takes images as (3, height, width) floats from 0 to 1.",
    "onnx": "Run `policy.onnx` with ONNX Runtime. Give each input a leading axis of 1, and vectors as float32. "
    "The output `actions` is (1, steps, size), ready to execute: normalisation, relative actions and pace are inside.",
}
_UNITS = {
    ENVIRONMENT_STATE: "the simulator's state, which a real robot lacks",
    FORCE: "force in N and torque in N m at the wrist, less the tool's weight",
    TIP_HISTORY: f"past tip positions less the present one, in metres, {1e3 * SPACING_M:g} mm apart, newest first",
}


def _table(titles: tuple[str, ...], rows: list[list[Cell]], note: str = "") -> str:
    return export(Table("", list(map(Column, titles)), rows, note), "md").decode().strip()


def _interface(config: PolicyConfig) -> Iterator[str]:
    unknown, known = "as in the data that it was trained on", config.trained_on
    units = _UNITS | {STATE: str(known.get("state", unknown))} if config.arm else {}
    rows: list[list[Cell]] = [
        [key, " × ".join(map(str, shape)), "RGB, uint8" if shape[1:] else units.get(key, unknown)]
        for key, shape in config.inputs.items()
    ]
    yield _table(
        ("Name", "Shape", "Units"), [*rows, ["action", config.action_size, known.get("action", unknown)]]
    )
    pace = f"{known['control_hz']} Hz" if "control_hz" in known else "the rate of its training data"
    yield f"Execute one action in each control step, at {pace}. Look again after {config.executed_steps}."
    if config.ensemble_decay is not None:
        yield (
            f"Each call predicts {config.predicted_steps} actions. Average all predictions for a step, "
            f"the i-th oldest with the weight exp(-{config.ensemble_decay:g} i)."
        )


def _origin(job: StageJob, result: dict[str, Any]) -> list[Cell]:
    amounts = {"episodes": "episodes", "updates": "updates", "environment_steps": "control steps"}
    facts = [f"{result[key]:,} {unit}" for key, unit in amounts.items() if key in result]
    about = [job.arguments.get("name"), *facts, "scripted" * (job.stage == "collect")]
    version = result.get("software", {}).get("pacact")
    return [STAGES[job.stage].title, job.id, job.seed, ", ".join(filter(None, about)), version]


def card(config: PolicyConfig, kind: str, chain: list[Finished], tests: list[Finished]) -> bytes:
    results: list[list[Cell]] = [
        [
            *(
                f"{job.task} v{job.task_version}",
                row["condition"],
                job.recipe.evaluation.first_seed,
                row["episodes"],
            ),
            *(rate(row["successes"], row["episodes"]), row["mean_steps"], row["max_peak_force_n"]),
        ]
        for job, result in tests
        for row in result["rows"]
        if row["protocol"] == result["rows"][0]["protocol"]
    ]
    titles = "Task", "Condition", "First seed", "Episodes", "Success (%)", "Mean steps", "Largest peak (N)"
    note = "In simulation, with 95% Wilson intervals. It has not been tested on a real robot."
    parts = [
        f"# Policy {chain[-1][0].id if chain else ''}".strip(),
        _USE[kind],
        "## Inputs and actions",
        *_interface(config),
        "## Lineage",
        _table(("Stage", "Job", "Seed", "What", "pacact"), [_origin(*one) for one in chain])
        if chain
        else "Unknown.",
        "## Test results",
        _table(titles, results, note) if results else "It has not been tested.",
    ]
    return "\n\n".join(parts).encode() + b"\n"


def history_in_run(checkpoint: Path) -> tuple[list[Finished], list[Finished]]:
    """The lineage and the tests of a checkpoint that lies in a `pacact run` folder."""
    own = checkpoint.resolve().parent
    folders = [path.parent for path in sorted(own.parent.glob(f"*/{RESULT}"))] if (own / JOB).exists() else []
    jobs = {
        one.name: (StageJob.model_validate(read_json(one / JOB)), read_json(one / RESULT)) for one in folders
    }
    chain, link = list[Finished](), own.name
    while link in jobs:
        chain.insert(0, jobs[link])
        link = jobs[link][0].input or ""
    return chain, [one for one in jobs.values() if one[0].stage == "evaluate" and one[0].input == own.name]
