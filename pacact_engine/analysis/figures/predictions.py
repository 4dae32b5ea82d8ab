"""Predicted against real actions, along a few held-out episodes."""

import numpy as np

from pacact_engine.analysis.episodes import Columns
from pacact_engine.analysis.figures.description import Axis, Figure, Guide, Panel, Series
from pacact_engine.analysis.offline import PREDICTIONS, REPORT, report_of
from pacact_engine.analysis.outputs import JOBS, Outputs
from pacact_engine.analysis.palette import FAILURE_COLOUR, variant_colours
from pacact_engine.analysis.remarks import named
from pacact_engine.core.files import read_table
from pacact_engine.planning.plan import Run

_TITLE = "Predicted and real actions"
_MAX_JOINTS = 16
_MAX_POLICIES = 8
_GAP_SHARE = 0.05


def _first_runs(outputs: Outputs, seed: int | None) -> list[Run]:
    """Return each variant's run at a seed, by default its first."""
    runs: dict[str, Run] = {}
    for run in outputs.untested:
        if seed in (None, run.seed) and outputs.results[run.checkpoint_job].get(REPORT):
            runs.setdefault(run.variant, run)
    return list(runs.values())


def _episodes_of(outputs: Outputs, run: Run) -> tuple[str, list[int]]:
    dataset = outputs.plan.chain(run.checkpoint_job)[0].id
    return dataset, outputs.results[run.checkpoint_job]["held_out_episodes"]


def _starts_s(table: Columns) -> dict[int, float]:
    """Lay the episodes end to end, and return where each begins."""
    episodes = np.unique(table["episode"]).tolist()
    lengths_s = np.array([table["time_s"][table["episode"] == episode].max() for episode in episodes])
    spans_s = lengths_s + _GAP_SHARE * lengths_s.mean()
    return dict(zip(episodes, (np.cumsum(spans_s) - spans_s).tolist(), strict=True))


def _lines(label: str, colour: str, table: Columns, column: str, starts_s: dict[int, float]) -> list[Series]:
    lines = []
    for episode, start_s in starts_s.items():
        own = table["episode"] == episode
        values = table[column][own].astype(float)
        lines.append(Series(label, colour, start_s + table["time_s"][own], values, part=f"episode {episode}"))
    return lines


def predicted_actions(outputs: Outputs, seed: int | None, _: str | None) -> Figure:
    """Draw each joint's real action, and the chunks that each policy would have executed in its place."""
    runs = _first_runs(outputs, seed)
    if not runs:
        return Figure(_TITLE, [], columns=2)
    shown = [run for run in runs if _episodes_of(outputs, run) == _episodes_of(outputs, runs[0])][
        :_MAX_POLICIES
    ]
    tables = {
        run.variant: read_table(outputs.locate(f"{JOBS}/{run.checkpoint_job}/{PREDICTIONS}")) for run in shown
    }
    densest = max(tables.values(), key=lambda table: len(table["episode"]))
    starts_s = _starts_s(densest)
    guides = [Guide("x", start_s, "") for start_s in starts_s.values() if start_s]
    time = Axis(f"Time (s), through episode{'s' if guides else ''} {', '.join(map(str, starts_s))}")
    colours = variant_colours(outputs.plan)
    report = report_of(outputs.results[shown[0].checkpoint_job])
    assert report
    names = [joint.name for joint in report.joints]
    panels = []
    for joint, name in enumerate(names[:_MAX_JOINTS]):
        series = _lines("real action", FAILURE_COLOUR, densest, f"real_{joint}", starts_s)
        for variant, table in tables.items():
            series += _lines(variant, colours[variant], table, f"predicted_{joint}", starts_s)
        title = f"Joint {joint}" if name.isdecimal() or names.count(name) > 1 else name
        panels.append(Panel(title, time, Axis("Action, as stored"), series, guides))
    remarks = []
    if len(names) > _MAX_JOINTS:
        remarks.append(f"the first {_MAX_JOINTS} of {len(names)} joints")
    if left_out := [run.variant for run in runs if run not in shown]:
        remarks.append(f"without {named(left_out)}")
    title = "; ".join([f"{_TITLE}: held-out episodes, seed {shown[0].seed}", *remarks])
    return Figure(title, panels, columns=2, remarks=tuple(remarks))
