"""What is reported of episodes, whatever the task measures and whichever release stored them."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from pacact_engine.analysis.browsing import EpisodeQuery, browse
from pacact_engine.analysis.episodes import Episodes, ForceMeasures, count_over, summarise
from pacact_engine.analysis.figures.catalog import NAMES, describe
from pacact_engine.analysis.headline import headline, sort_keys
from pacact_engine.analysis.replay import replay
from pacact_engine.analysis.replay import tested as recordings
from pacact_engine.analysis.tables.catalog import TABLES
from pacact_engine.spec.task_info import ForceLimits
from pacact_engine.spec.tasks import TASKS
from tests import made_up

NEW_COLUMNS = ("clipped_steps", "clipped", "reward", "action_0")
NEW_KEYS = (
    "terminations",
    "clipped_steps",
    "mean_contact_force_n",
    "contact_limit_n",
    "high_limit_n",
    "max_limit_n",
)


def as_first_release(raw, zeros=()):
    """Without the newer columns, and with zeros in those whose names hold one of `zeros`."""
    return Episodes(
        *(
            {
                name: 0 * values if any(part in name for part in zeros) else values
                for name, values in table.items()
                if name not in NEW_COLUMNS
            }
            for table in (raw.episodes, raw.steps)
        )
    )


def first_release(folder, change, **spec):
    outputs = made_up.outputs(folder, lambda run: {"change": change}, **spec)
    for result in outputs.results.values():
        for row in result.get("rows", []):
            for key in NEW_KEYS:
                del row[key]
    return outputs


def test_forces_are_judged_by_the_tasks_limits():
    # Three episodes of 4, 5 and 6 steps read 0.5 N, but for one reading of 5, 5.5 and 6 N that peaks at twice that.
    raw = made_up.episodes(np.arange(3), successes=3, steps=4, peak_n=10)
    row = summarise(raw, ForceLimits(contact_n=1, high_n=5.25, max_n=11))
    assert (row["force_safe_successes"], row["mean_contact_force_n"], row["mean_force_n"]) == (2, 5.5, 1.5)
    assert (row["readings_over_5.25"], count_over(row, "episodes_with_peak_over", 11)) == (2, 1)
    assert (row["contact_limit_n"], row["high_limit_n"], row["max_limit_n"]) == (1, 5.25, 11)


def test_a_task_that_declares_nothing_has_only_its_outcomes():
    raw = made_up.bare(made_up.episodes(np.arange(3), successes=1, steps=4, peak_n=100))
    raw.episodes.update(
        end_reason=np.array(["success", "terminated", "time-out"]), clipped_steps=np.arange(3)
    )
    row = summarise(raw, ForceLimits())
    assert [row[key] for key in ("force_safe_successes", "terminations", "time_outs", "clipped_steps")] == [
        1,
        1,
        1,
        3,
    ]
    assert {row[key] for key in (*ForceMeasures.__annotations__, "mean_coverage", "readings_over_60")} == {
        None
    }


def test_an_episode_that_took_no_step_has_no_force():
    raw = made_up.episodes(np.arange(5), successes=5, steps=4, peak_n=10)
    assert summarise(made_up.faulted(raw, 3), ForceLimits())["median_episode_max_peak_force_n"] == 10.5
    assert summarise(made_up.faulted(raw, 5), ForceLimits())["max_peak_force_n"] is None


@pytest.mark.parametrize("kind", ["bare", "never acted", "zeros of the first release"])
def test_nothing_shows_a_force_that_was_not_measured(tmp_path, monkeypatch, kind):
    conditions = {"conditions": [{"name": "nominal"}, {"name": "late", "action_delay_steps": 1}]}
    if kind == "zeros of the first release":
        outputs = first_release(
            tmp_path, partial(as_first_release, zeros=("force", "_mm")), evaluation=conditions
        )
    else:
        change = made_up.bare if kind == "bare" else partial(made_up.faulted, count=10)
        outputs = made_up.outputs(tmp_path, lambda run: {"change": change}, evaluation=conditions)
    monkeypatch.delitem(TASKS, "contour")
    assert {row[key] for row in outputs.rows for key in ForceMeasures.__annotations__} == {None}
    assert sort_keys(headline(outputs.plan, outputs.results)).max_peak_force_n is None
    episodes = browse(outputs, EpisodeQuery())["items"]
    assert {episode["max_peak_force_n"] for episode in episodes} == {None}
    assert (episodes[0]["part_x_mm"] is None) == (kind != "never acted")
    for make in TABLES.values():
        table = make(outputs, None)
        forces = [
            cell
            for row in table.rows
            for title, cell in zip(table.titles, row, strict=True)
            if "(N)" in title
        ]
        assert set(forces) <= {None}
    axes = [
        text
        for name in NAMES
        for panel in describe(outputs, name).panels
        for text in (panel.title, panel.x.label)
    ]
    assert not [text for text in axes if "(N)" in text]
    shown = replay("contour", recordings(outputs, outputs.rows[:1]), None)
    assert not json.loads(json.dumps(shown, allow_nan=False))["tracks"][0]["path"].get("force_n")


def test_the_first_releases_rows_gain_limits_contact_force_and_teacher_steps(tmp_path):
    outputs = first_release(
        tmp_path, as_first_release, methods=["act", "pac-act-plus"], teaching={"steps": 40}
    )
    teaching = outputs.plan.runs[1].jobs["teach"]
    results = outputs.results | {teaching: outputs.results[teaching] | {"environment_steps": 40}}
    taught = replace(outputs, results=results).rows[-1]
    readings = outputs.table(taught, "steps")["force_n"]
    assert [taught[key] for key in NEW_KEYS] == [0, None, readings[readings >= 0.5].mean(), 0.5, 30, 60]
    assert (taught["teacher_steps"], taught["environment_steps"], outputs.rows[0]["teacher_steps"]) == (
        40,
        140,
        0,
    )
