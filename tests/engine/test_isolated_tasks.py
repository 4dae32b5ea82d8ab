"""A lab's task in its own Python environment: its batches, its faults and its saved state."""

from dataclasses import replace

import numpy as np
import psutil
import pytest
from pacact_apart.description import SLIDER
from pacact_apart.simulator import CRASH, HANG, Slider
from typer.testing import CliRunner

from pacact_engine.cli.app import app
from pacact_engine.core.errors import PacactError
from pacact_engine.core.snapshot import read_snapshot, write_snapshot
from pacact_engine.isolation.child import ending_children
from pacact_engine.planning.planner import make_plan
from pacact_engine.spec.recipe import Recipe
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.settings import Demos, Disturbances
from pacact_engine.spec.tasks import TASKS
from pacact_engine.tasks.building import make_task
from tests.apart import environments_home, home  # noqa: F401 (fixtures)

pytestmark = [pytest.mark.usefixtures("home"), pytest.mark.xdist_group("apart")]
IDS, SEEDS = np.arange(3), np.array([5, 6, 2**50])
SMALL = np.full((3, 1), 0.1)
STATE, CAMERA = "observation.state", "observation.images.top"


@pytest.fixture(autouse=True)
def _slider(monkeypatch):
    monkeypatch.setitem(TASKS, "slider", SLIDER)
    before = psutil.Process().children()
    with ending_children():
        yield
    assert set(psutil.Process().children()) <= set(before)


def started(condition=None):
    task = make_task("slider", 3, Recipe(), condition)
    task.reset(IDS, SEEDS)
    return task


def played_here(steps):
    """Where the simulators stand after some small steps, with no child involved."""
    places = []
    for seed in SEEDS:
        simulator = Slider()
        simulator.reset(seed)
        for _ in range(steps):
            simulator.step(SMALL[0])
        places.append(simulator.x)
    return np.array(places)


def test_episodes_are_shared_among_the_cores_and_drawn_only_when_observed(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    task = started(Disturbances(observation_delay_steps=1))
    steps = [task.step(IDS, SMALL) for _ in range(3)]
    places, drawn, pids = task.true_state(IDS).T
    assert np.allclose(places, played_here(3)) and not drawn.any() and len(set(pids)) == 2
    assert np.allclose(steps[-1].reward_terms["moved"], played_here(3) - played_here(2))

    late = task.observe(IDS[::-1])
    assert np.array_equal(late[CAMERA][::-1, 0, 0, 0], (100 * played_here(2)).astype(np.uint8))
    step = task.step(IDS, np.array([[0.1], [5.0], [0.1]]))
    assert step.clipped.tolist() == [False, True, False] and task.true_state(IDS)[:, 1].tolist() == [2, 1, 2]


@pytest.mark.parametrize("action", [CRASH, HANG])
def test_only_the_episode_that_brings_its_child_down_has_a_fault(action, monkeypatch):
    if action == HANG:
        monkeypatch.setitem(
            TASKS, "slider", replace(SLIDER, isolation=replace(SLIDER.isolation, timeout_s=1))
        )
    task = started()
    task.step(IDS, SMALL)
    step = task.step(IDS, np.array([[0.1], [action], [0.1]]))
    assert step.fault.tolist() == [False, True, False] and step.reward_terms["moved"][1] == 0
    assert task.step(IDS, SMALL).fault.tolist() == [False, True, False]
    assert np.allclose(task.observe(IDS)[STATE][::2, 0], played_here(3)[::2])

    task.reset(IDS[1:2], SEEDS[1:2])
    assert not task.step(IDS, SMALL).fault.any()
    assert np.isclose(task.observe(IDS)[STATE][1, 0], played_here(1)[1])


def test_a_killed_child_or_a_saved_state_changes_no_demonstration(tmp_path):
    task = started()
    script = task.demonstrator(SEEDS, Demos())

    def play(task, steps):
        for now in range(steps):
            recorded, executed, _ = script(IDS, now)
            assert (recorded != executed).all()
            task.step(IDS, executed)
        return task.poses(IDS)

    undisturbed = play(task, 4)
    task.reset(IDS, SEEDS)
    script = task.demonstrator(SEEDS, Demos())
    play(task, 2)
    psutil.Process(int(task.true_state(IDS)[0, 2])).kill()
    assert np.array_equal(play(task, 2), undisturbed)

    write_snapshot(tmp_path / "saved", task.state_dict())
    resumed = started()
    resumed.load_state_dict(read_snapshot(tmp_path / "saved"))
    assert np.array_equal(resumed.poses(IDS), undisturbed)
    assert np.array_equal(resumed.step(IDS, SMALL).reward, task.step(IDS, SMALL).reward)


def test_a_simulator_that_cannot_be_imported_fails_the_job_with_the_cause(monkeypatch):
    isolation = replace(SLIDER.isolation, simulator="pacact_apart.description:SLIDER")
    monkeypatch.setitem(TASKS, "slider", replace(SLIDER, isolation=isolation))
    with pytest.raises(PacactError, match="environment apart: ModuleNotFoundError: No module named"):
        started()


def test_other_pins_make_other_jobs(monkeypatch, tmp_path):
    def job_ids():
        return set(make_plan(resolve({"task": "pusht", "methods": ["act"]})).jobs)

    usual, info = job_ids(), TASKS["pusht"]
    (tmp_path / "pins").write_text("gym-pusht==0.1.7\n")
    environment = replace(info.isolation.environment, requirements=tmp_path / "pins")
    monkeypatch.setitem(
        TASKS, "pusht", replace(info, isolation=replace(info.isolation, environment=environment))
    )
    assert not usual & job_ids()


def test_the_commands_say_what_is_installed_and_what_can_be(tmp_path):
    def pacact(*arguments):
        return CliRunner().invoke(app, ["task", *arguments])

    def status(listing, name):
        return next(line for line in listing.output.splitlines() if line.startswith(name)).rpartition("  ")[2]

    assert status(pacact("list"), "slider") == status(pacact("list"), "contour") == "installed"
    assert status(pacact("list"), "aloha-transfer") == "not installed: pacact task install aloha"
    assert status(pacact("list", "--home", tmp_path), "slider") == "not installed: pacact task install apart"
    assert "apart is installed in" in pacact("install", "slider").output
    assert "nothing to install" in pacact("install", "Contour").output
    refused = pacact("install", "../x")
    assert refused.exit_code == 2 and "aloha, apart, " in refused.output
