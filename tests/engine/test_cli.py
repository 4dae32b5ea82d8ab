import json
import os
import signal
import subprocess
import sys

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from pacact_engine.core.errors import PacactError
from pacact_engine.inference import load_policy
from pacact_engine.runtime.local import LocalRun
from pacact_engine.spec.resolve import resolve
from tests.samples import DATA, PACACT, TINY, pacact, tiny


def test_validate_prints_a_valid_spec_or_exits_2_naming_the_field(tmp_path):
    (tmp_path / "a.yaml").write_text("task: Contour\npreset: smoke\n")
    printed = pacact("validate", tmp_path / "a.yaml").stdout
    (tmp_path / "b.json").write_text(printed, encoding="utf-8-sig")
    assert json.loads(printed)["demos"]["episodes"] == 4
    assert pacact("validate", tmp_path / "b.json").stdout == printed
    (tmp_path / "a.yaml").write_text("task: circle\n")
    for command in (["validate"], ["run", "--out", tmp_path / "out"]):
        refused = pacact(*command, tmp_path / "a.yaml")
        assert (refused.returncode, refused.stdout) == (2, "")
        assert refused.stderr.startswith("task: 'circle' is not one of: contour")
    assert not (tmp_path / "out").exists()


def test_dataset_inspect(tmp_path):
    facts = json.loads(pacact("dataset", "inspect", DATA / "dataset_v3", "--json").stdout)
    assert facts["cameras"] == ["observation.images.front", "observation.images.wrist"]
    refused = pacact("dataset", "inspect", tmp_path)
    assert (refused.returncode, refused.stderr) == (2, f"{tmp_path}/meta/info.json is missing\n")


def test_smoke_resumes_after_ctrl_c_and_its_summary_follows_from_the_raw_steps(tmp_path):
    (tmp_path / "spec.yaml").write_text("task: contour\npreset: smoke\n")
    arguments = ["run", tmp_path / "spec.yaml", "--out", tmp_path / "out"]
    with subprocess.Popen([PACACT, *arguments], stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if "parameters" in line)
        first.send_signal(signal.SIGINT)
        assert "again to resume" in first.stderr.read()
    second = pacact(*arguments)
    assert (first.returncode, second.returncode) == (130, 0), second.stderr
    assert "Resuming" in second.stderr

    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["format"] == 1
    assert len(summary["results"]) == 6
    for row in summary["results"]:
        steps = pq.read_table(tmp_path / "out" / row["steps_file"])
        assert set(steps["episode"].to_pylist()) == {1_000_000, 1_000_001, 1_000_002}
        over = steps.filter(pc.field("force_n") > 60)
        assert (row["readings"], row["readings_over_60"]) == (len(steps), len(over))
        assert row["episodes_over_60"] == len(set(over["episode"].to_pylist()))
        assert row["max_force_n"] == pc.max(steps["force_n"]).as_py()
        assert row["max_peak_force_n"] == pc.max(steps["peak_force_n"]).as_py()
        assert row["readings"] == (900 if row["protocol"] == "force" else round(3 * row["mean_steps"]))
        assert load_policy(tmp_path / "out" / row["checkpoint"]).config.trained_on["task"] == "contour"
    for name in ("learning-curve", "force-histogram", "trajectories"):
        assert {path.suffix for path in (tmp_path / "out/figures").glob(f"{name}.*")} == {
            ".svg",
            ".pdf",
            ".png",
            ".csv",
        }


def test_a_folder_in_use_or_with_other_content_is_refused(tmp_path, tiny_run):
    (tmp_path / "summary.json").write_text("mine")
    for raw, folder, words in [
        (tiny(seeds=[1]), tiny_run.folder, "another spec"),
        (TINY, tmp_path, "not from a run"),
    ]:
        with pytest.raises(PacactError, match=words), LocalRun(resolve(raw), folder).claimed():
            pass
    with (
        tiny_run.claimed(),
        pytest.raises(PacactError, match="Another run"),
        LocalRun(tiny_run.spec, tiny_run.folder).claimed(),
    ):
        pass
    assert (tmp_path / "summary.json").read_text() == "mine"


def test_the_engine_runs_without_the_web_and_queue_packages_or_opengl(tmp_path, tiny_run):
    checkpoint = tiny_run.plan.runs[1].checkpoint_job
    raw = tiny(
        methods=[{"method": "act", "label": "stored", "checkpoint": checkpoint}], evaluation={"episodes": 1}
    )
    (tmp_path / "spec.json").write_text(json.dumps(raw))
    absent = ["fastapi", "starlette", "sqlalchemy", "celery", "redis", "jinja2", "pacact_backend", "OpenGL"]
    program = (
        f"import sys, runpy; sys.modules.update(dict.fromkeys({absent})); runpy.run_module('pacact_engine')"
    )
    command = [sys.executable, "-c", program, "run", "spec.json", "--out", "out", "--reuse", tiny_run.folder]
    environment = {name: value for name, value in os.environ.items() if name not in ("DISPLAY", "MUJOCO_GL")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    rows = json.loads((tmp_path / "out/summary.json").read_text())["results"]
    assert {row["checkpoint"] for row in rows} == {f"jobs/{checkpoint}/policy"}
