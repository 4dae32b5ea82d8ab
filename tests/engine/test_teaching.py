import numpy as np
import pytest

from pacact_engine.algorithms.dagger.settings import Teaching
from pacact_engine.algorithms.dagger.teacher import fit_teacher
from pacact_engine.algorithms.speedup.trainer import choose_speed
from pacact_engine.analysis.episodes import Episodes
from pacact_engine.core.features import STATE, TRUE_STATE
from pacact_engine.core.snapshot import read_snapshot
from pacact_engine.evaluation.selection import SimulatorSelector, Validated
from tests.moves import ONE, started
from tests.samples import make_policy, quiet_context


@pytest.mark.parametrize("relative", [True, False])
def test_a_teacher_fitted_to_two_demonstrations_solves_an_episode_that_it_never_saw(tiny_run, relative):
    demos = read_snapshot(
        tiny_run.folder / "jobs" / tiny_run.plan.runs[0].checkpoint_job / "demonstrated.safetensors"
    )
    student = make_policy(relative=relative, chunk_size=16)
    teacher = fit_teacher(student, demos, Teaching(teacher_updates=1000), True, 0, lambda: None)
    task, regions = started([500_001]), 0
    assert np.abs(task.part_m(ONE)[0, :2]).max() > 0.005
    for _ in range(80):
        observation = {STATE: task.physics.batch.qpos[ONE], TRUE_STATE: task.true_state(ONE)}
        for action in student.physical(teacher.label(observation), observation)[0, :4]:
            regions = task.step(ONE, action[None]).regions[0]
    assert regions == 4


@pytest.mark.parametrize(
    ("safe", "expected"),
    [([50, 50, 50, 49, 50, 40], 2.0), ([50, 49, 50, 50, 30, 20], 1.6), ([50, 40, 30, 50, 40, 50], 2.2)],
)
def test_the_chosen_speed_is_the_fastest_of_the_safest(tiny_run, tmp_path, monkeypatch, safe, expected):
    job = tiny_run.plan.jobs[tiny_run.plan.runs[0].checkpoint_job]
    row, speeds = tiny_run.outputs().results[job.id]["validation"], [1.0, 1.2, 1.4, 1.6, 2.0, 2.2]

    def run(label):
        successes = safe[speeds.index(float(label.split()[1]))]
        table = {"episode": np.arange(1)}
        return Validated(
            Episodes(table, table, table), row | {"episodes": 50, "force_safe_successes": successes}
        )

    selector = SimulatorSelector(job, quiet_context(tmp_path), make_policy().trainable_copy(4, paced=True))
    monkeypatch.setattr(selector, "run", run)
    assert choose_speed(selector, speeds) == expected
    assert selector.best["weights"]["pace_head.2.bias"].exp().item() == pytest.approx(expected)
