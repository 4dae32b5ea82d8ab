"""Building a Python environment, and starting, calling and ending a child in it."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest

from pacact_engine.core.errors import PacactError
from pacact_engine.isolation.child import Child, ChildError, ChildLostError
from tests.apart import SMALLEST, environments_home, home  # noqa: F401 (fixtures)

pytestmark = [pytest.mark.usefixtures("home"), pytest.mark.xdist_group("apart")]
SERVED = "pacact_apart.served:Served"


def assert_ended(processes):
    """A process whose parent died stays a zombie until the machine's init reaps it."""
    _, alive = psutil.wait_procs(processes, timeout=0.2)
    for _ in range(100):
        if all(not process.is_running() or process.status() == psutil.STATUS_ZOMBIE for process in alive):
            return
        psutil.wait_procs(alive, timeout=0.1)
    pytest.fail(f"{alive} still run")


def test_a_child_answers_from_its_own_environment_and_outlives_an_exception():
    with Child(SMALLEST, SERVED, {"factor": 4}, threads=3) as child:
        large = np.arange(3_000_000, dtype=np.float32).reshape(3, -1)
        answer = child.call("divided", {"values": large}, timeout_s=60)
        assert np.array_equal(answer["values"], large / 4) and answer["threads"] == "3"
        with pytest.raises(ChildError, match="apart: TypeError: can't multiply"):
            child.call("divided", {"values": "text"}, timeout_s=60)
        assert not child.call("can_import", {"name": "pydantic"}, timeout_s=60)
        assert not child.call("can_import", {"name": "pacact_toy"}, timeout_s=60)
    assert not psutil.pid_exists(child.pid)


def test_a_constructor_that_raises_ends_the_child():
    child = Child(SMALLEST, SERVED, {"factor": 0})
    with pytest.raises(ChildError, match="ZeroDivisionError"):
        child.wait_until_built()
    assert not psutil.pid_exists(child.pid)


@pytest.mark.parametrize(
    ("method", "timeout_s", "message"),
    [("crash", 60, "Segmentation fault"), ("hang", 0.2, "no answer in 0.2 s")],
)
def test_a_crash_or_a_hang_leaves_no_process(method, timeout_s, message):
    before = set(psutil.Process().children(recursive=True))
    child = Child(SMALLEST, SERVED, {"factor": 1})
    helper = child.call("start_helper", timeout_s=60)
    started = set(psutil.Process().children(recursive=True)) - before
    assert {child.pid, helper} <= {process.pid for process in started}
    with pytest.raises(ChildLostError, match=message):
        child.call(method, timeout_s=timeout_s)
    assert_ended(started)


def test_a_hung_child_ends_when_its_parent_is_killed():
    program = f"""
from tests.apart import SMALLEST
from pacact_engine.isolation.child import Child
child = Child(SMALLEST, {SERVED!r}, dict(factor=1))
print(child.call("start_helper", timeout_s=60), flush=True)
child.call("hang", timeout_s=600)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        helper = int(parent.stdout.readline())
        started = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert helper in [process.pid for process in started]
    assert_ended(started)


def test_changed_pins_or_a_failed_build_count_as_not_installed(tmp_path, environments_home):  # noqa: F811
    pins = tmp_path / "requirements.txt"
    pins.write_text("./no-such-wheel-1-py3-none-any.whl\n")
    changed = replace(SMALLEST, requirements=pins)
    assert SMALLEST.is_installed(environments_home)
    with pytest.raises(PacactError, match="Run `pacact task install apart`"):
        Child(changed, SERVED)
    with pytest.raises(PacactError, match="uv could not build"):
        changed.install(tmp_path)
    assert changed.interpreter(tmp_path).exists() and not changed.is_installed(tmp_path)
