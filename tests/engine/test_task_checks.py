"""Mistakes in a lab's own task, demonstrator or reward term are named, and never trained on."""

from dataclasses import replace

import numpy as np
import pytest
from pacact_toy import TOY
from pacact_toy.task import Toy

from pacact_engine.core.errors import PacactError
from pacact_engine.evaluation.protocols import run_protocols
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.building import check_declared, make_task
from pacact_engine.tasks.rollout import Replay

IDS = np.arange(4)
STILL = np.zeros((4, 2))


def toy(**settings):
    task = make_task("toy", len(IDS), resolve({"task": "toy", **settings}))
    task.reset(IDS, IDS)
    return task


def change_steps(monkeypatch, **fields):
    step = Toy.step
    monkeypatch.setattr(Toy, "step", lambda *arguments: replace(step(*arguments), **fields))


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"tip_m": np.zeros((4, 2))}, r"tip_m has the shape \(4, 2\).*must be \(4, 3\)"),
        ({"success": np.zeros((4, 1))}, r"success has the shape \(4, 1\)"),
        ({"reward_terms": {"all": 1.5}}, r"all has the shape \(\)"),
        ({"signals": {"distance": np.zeros(1)}}, r"distance has the shape \(1,\)"),
        ({"signals": {}}, r"declares the signals \['distance'\]"),
    ],
)
def test_a_step_of_the_wrong_shape_is_named(monkeypatch, fields, message):
    change_steps(monkeypatch, **fields)
    with pytest.raises(PacactError, match=message):
        toy().step(IDS, STILL)


def test_numbers_serve_as_flags(monkeypatch):
    change_steps(monkeypatch, success=np.array([0.0, 1, 0, 0]), terminated=np.array([0, 0, 1, 0]))
    assert toy().step(IDS, STILL).ended.tolist() == [False, True, True, False]


def test_actions_of_the_wrong_width_are_never_broadcast(monkeypatch):
    with pytest.raises(PacactError, match=r"actions has the shape \(4, 1\)"):
        toy().step(IDS, STILL[:, :1])
    monkeypatch.setattr(Toy, "demonstrator", lambda *_: lambda ids, now: (STILL[:, :1], STILL, IDS < 0))
    with pytest.raises(PacactError, match=r"demonstrator's action has the shape \(4, 1\)"):
        toy().demonstrator(IDS, None)(IDS, 0)


def test_a_force_that_is_not_finite_is_a_fault_and_no_test_outlasts_the_horizon(monkeypatch):
    info = replace(TOY, has_force=True)
    monkeypatch.setitem(TASKS, "toy", info)
    force_n = np.array([1, np.nan, 3, 4])
    step = Toy.step
    monkeypatch.setattr(
        Toy, "step", lambda self, ids, actions: replace(step(self, ids, actions), force_n=force_n[ids])
    )
    played = run_protocols(toy(), info, Replay(np.zeros((4, 300, 2))), IDS, ["force"], info.horizon)
    episodes = played["force"].episodes
    assert episodes["end_reason"].tolist() == ["time-out", "simulator fault", "time-out", "time-out"]
    assert episodes["steps"].tolist() == [24, 0, 24, 24]
    assert episodes["max_force_n"].tolist() == [1, 0, 3, 4]


@pytest.mark.parametrize("values, message", [(2.0, r"has the shape \(\)"), (np.full(4, np.nan), "gave NaN")])
def test_a_broken_reward_term_is_named(values, message):
    task = toy(reward={"success": 1})
    task._terms["success"] = lambda step, settings: values
    with pytest.raises(PacactError, match=f"The reward term success {message}"):
        task.step(IDS, STILL)


def test_a_task_that_ignores_its_seed_is_refused(monkeypatch):
    recipe = resolve({"task": "toy"})
    check_declared(toy(), "toy", recipe)
    reset, seeds = Toy.reset, iter(range(100))
    monkeypatch.setattr(Toy, "reset", lambda self, ids, _: reset(self, ids, [next(seeds) for _ in ids]))
    with pytest.raises(PacactError, match="reset with the same seed"):
        check_declared(toy(), "toy", recipe)
