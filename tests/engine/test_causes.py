"""Failures are sorted by what happened, in episodes that are driven into each on the real tasks."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import fisher_exact

from pacact_engine.analysis.breakdown import EDGES, breakdown, start_pattern
from pacact_engine.analysis.browsing import EpisodeQuery, browse
from pacact_engine.analysis.causes import diagnose
from pacact_engine.analysis.course import course_of
from pacact_engine.analysis.groups import groups
from pacact_engine.cli.terminal import print_results
from pacact_engine.evaluation.protocols import run_protocols
from pacact_engine.spec.settings import Demos
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.metal_touch.paths import line
from pacact_engine.tasks.rollout import Replay
from tests import made_up
from tests.moves import started

PRESS = -0.4


def arc(start_deg, end_deg, radius=20, height=PRESS):
    angles = np.radians(np.linspace(start_deg, end_deg, max(2, abs(end_deg - start_deg) // 5)))
    return [(radius * np.cos(angle), radius * np.sin(angle), height) for angle in angles]


LANDED = [(20, -3, 3), *arc(-9, 0)]


def drive(name, paths, horizon):
    """Plays each path of waypoints, in mm from the disc's centre, and then holds its last."""
    seeds = np.arange(len(paths))
    task = started(seeds, task=name, scene={"observe": "true-state"})
    actions = []
    for start, part, path in zip(task.command_m, task.part_m(seeds), paths, strict=True):
        corners = [start, *(part + 1e-3 * np.array(point) for point in path)]
        legs = [line(*leg, 2e-3) for leg in pairwise(corners) if np.any(leg[0] != leg[1])]
        points = np.vstack(legs)
        actions.append(points[np.minimum(np.arange(horizon), len(points) - 1)])
    return run_protocols(task, TASKS[name], Replay(np.array(actions)), seeds, ["completion"], horizon)[
        "completion"
    ]


CONTOUR = {
    "success": ([*LANDED, *arc(0, 275)], None),
    "hovers": ([(20, 0, 3), *arc(0, 270, height=3)], ("no-contact", 0)),
    "lands late": ([*arc(15, 16, height=3), *arc(16, 275)], ("missed-1", 0)),
    "passes inside": ([*LANDED, *arc(0, 60), *arc(70, 120, radius=17), *arc(130, 275)], ("missed-2", 1)),
    "cuts across": ([*LANDED, *arc(0, 120), (0, 0, PRESS), (10, -5, PRESS)], ("left-path", 2)),
    "cuts a corner": ([*LANDED, *arc(0, 95), *arc(175, 275)], ("left-path", 2)),
    "lifts": ([*LANDED, *arc(0, 120), *arc(125, 275, height=2)], ("lost-contact", 2)),
    "hops": ([*LANDED, *arc(0, 100), *arc(105, 165, height=2), *arc(170, 275)], ("lost-contact", 2)),
    "stops": ([*LANDED, *arc(0, 220)], ("stalled", 3)),
    "rams": ([*LANDED, *arc(0, 40), *arc(40, 41, height=-9)], ("too-much-force", 1)),
    "flies off": ([(0, 0, 160)], ("clipped", 0)),
    "dawdles": ([(20, 0, 5), (20, 0, 60), (20, 0, 5), (20, 0, 40), *LANDED, *arc(0, 275)], ("time-out", 2)),
}


@pytest.fixture(scope="module")
def contour():
    return drive("contour", [path for path, _ in CONTOUR.values()], 130)


def told(raw, task, names):
    failures = diagnose(raw.episodes, raw.steps, course_of(task))
    return {names[seed]: (failure.cause, failure.milestones) for seed, failure in failures.items()}


def test_each_way_of_failing_on_contour_is_told_apart(contour):
    expected = {name: cause for name, (_, cause) in CONTOUR.items() if cause}
    assert told(contour, "contour", list(CONTOUR)) == expected


def test_a_failure_is_placed_where_it_began(contour):
    failures = diagnose(contour.episodes, contour.steps, course_of("contour"))
    places = {name: failures[seed].place_mm for seed, name in enumerate(CONTOUR) if seed in failures}
    assert places["passes inside"] == pytest.approx((0, 17), abs=1.5)
    assert places["stops"] == pytest.approx(arc(220, 221)[0][:2], abs=3)
    assert places["lifts"] == pytest.approx(arc(130, 131)[0][:2], abs=3)


def test_the_columns_that_the_first_release_stored_give_the_same_causes(contour):
    stored = ("episode", "step", "x_mm", "y_mm", "z_mm", "force_n", "peak_force_n", "regions", "coverage")
    old = replace(contour, steps={name: contour.steps[name] for name in stored})
    # It did not record clipping.
    expected = told(contour, "contour", list(CONTOUR)) | {"flies off": ("no-contact", 0)}
    assert told(old, "contour", list(CONTOUR)) == expected


def test_lifting_is_no_fault_where_the_task_asks_for_it():
    first = [(20, 0, 3), (20, 0, PRESS), (20, 0, 3)]
    paths = {"skips": [*first, (0, 20, 3), (-20, 0, 3)], "waits": [*first, (10, 10, 3)]}
    raw = drive("diamond", list(paths.values()), 80)
    assert told(raw, "diamond", list(paths)) == {"skips": ("missed-2", 1), "waits": ("stalled", 1)}


def test_the_wrong_arm_of_the_cross_misses_the_next_region():
    raw = drive("cross", [[(0, 0, 3), (0, 0, PRESS), (-20, 0, PRESS), (0, 0, PRESS), (0, 20, PRESS)]], 80)
    assert told(raw, "cross", ["wrong arm"]) == {"wrong arm": ("missed-2", 1)}


class Saboteur:
    """Square's own script, until the nut is up: then one episode lets go, and one stands still. A third never moves."""

    def __init__(self, task, seeds):
        self.task, self.script, self.step = task, task.demonstrator(seeds, Demos()), 0
        self.is_up = np.zeros(len(seeds), bool)

    def act(self, ids, observe):
        actions = self.script(ids, self.step)[0]
        self.step += 1
        self.is_up |= self.task.situation(ids).nut_mm[:, 2] > 80
        self.is_up[2] = True
        actions[self.is_up, :6] = 0
        actions[self.is_up, 6] = np.array([-1, 1, -1])[self.is_up]
        return actions


def test_a_dropped_nut_is_told_from_one_that_is_held_still():
    seeds = np.arange(3)
    task = started(seeds, task="square", scene={"observe": "true-state"})
    raw = run_protocols(task, TASKS["square"], Saboteur(task, seeds), seeds, ["completion"], 140)[
        "completion"
    ]
    assert told(raw, "square", ["lets go", "holds", "idle"]) == {
        "lets go": ("dropped", 2),
        "holds": ("stalled", 2),
        "idle": ("no-contact", 0),
    }


def test_a_task_that_declares_nothing_has_only_its_end_reasons():
    raw = made_up.bare(made_up.faulted(made_up.episodes(np.arange(3), 1, 20, 10), 1))
    assert told(raw, "not installed", "abc") == {"b": ("time-out", 0), "c": ("policy-fault", 0)}


def test_counts_and_the_filter_agree_with_the_driven_episodes(contour, tmp_path):
    outputs = made_up.outputs(
        tmp_path, lambda run: {"change": lambda raw: contour}, methods=["act"], seeds=[1, 2]
    )
    counted = breakdown(groups(outputs, "completion")[0])
    assert (counted.failures, counted.episodes) == (22, 24)
    left = next(cause for cause in counted.causes if cause.cause == "left-path")
    assert (left.count, left.by_seed, left.stretches) == (4, [2, 2], {"after region 2": 4})
    items = browse(outputs, EpisodeQuery(cause="left-path", sort="episode"))["items"]
    assert [list(CONTOUR)[item["episode"]] for item in items] == 2 * ["cuts across"] + 2 * ["cuts a corner"]
    typical = left.typical
    assert (typical.seed, typical.episode, typical.step) in [
        (item["seed"], item["episode"], item["cause_step"]) for item in items
    ]


def test_a_run_prints_its_causes_and_its_verdict(contour, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    print_results(made_up.outputs(tmp_path, lambda run: {"change": lambda raw: contour}, methods=["act"]))
    printed = " ".join(capsys.readouterr().out.split())
    assert "act nominal 2/12 left the path after region 2" in printed
    assert "It fails in 11 of 12 episodes (2 of them left the path)" in printed


def test_a_pattern_in_the_starts_is_named_only_beyond_chance():
    rng = np.random.default_rng(0)
    points = rng.uniform(-20, 20, (50, 2))
    starts = dict(enumerate(map(tuple, points)))
    pattern = start_pattern(starts, np.argsort(np.linalg.norm(points, axis=1))[-10:].tolist())
    assert (pattern.half, pattern.failed, pattern.starts, pattern.failed_elsewhere) == (EDGES, 10, 25, 0)
    for count in range(3, 10):
        pattern = start_pattern(starts, np.argsort(points[:, 0])[:count].tolist())
        chance = fisher_exact([[count, 25 - count], [0, 25]], alternative="greater").pvalue
        assert (pattern is not None) == (5 * chance < 0.05)
    false_alarms = [start_pattern(starts, rng.permutation(50)[:15].tolist()) for _ in range(400)]
    assert sum(map(bool, false_alarms)) <= 20
