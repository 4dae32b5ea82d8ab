"""A result is reused only if it would come out the same, and then always."""

import json
import os
import shutil
import subprocess
import sys
import textwrap

import grimp
import pytest

from pacact_engine.planning import fingerprint
from pacact_engine.planning.planner import make_plan
from pacact_engine.planning.source_code import Package
from pacact_engine.spec.catalog import STAGES
from pacact_engine.spec.resolve import resolve

EVERY_STAGE = {"collect", "pretrain", "teach", "posttrain", "evaluate"}


def contour_jobs(teaching_steps=0):
    return make_plan(
        resolve({"task": "contour", "methods": ["pac-act-plus"], "teaching": {"steps": teaching_steps}})
    ).jobs


@pytest.fixture(scope="module")
def engine_copy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine") / "pacact_engine"
    return shutil.copytree(fingerprint.ENGINE, folder, ignore=shutil.ignore_patterns("__pycache__", "fonts"))


@pytest.mark.parametrize(
    ("file", "old", "new", "redone"),
    [
        ("tasks/metal_touch/geometry.py", "TOLERANCE_MM = 2.0", "TOLERANCE_MM = 3.0", EVERY_STAGE),
        ("tasks/metal_touch/__init__.py", "horizon=600", "horizon=500", EVERY_STAGE),
        (
            "algorithms/plus/settings.py",
            "2 * shared.warmup_steps",
            "3 * shared.warmup_steps",
            {"posttrain", "evaluate"},
        ),
        ("algorithms/dagger/teacher.py", "_RATE = 5e-3", "_RATE = 1e-3", {"teach", "posttrain", "evaluate"}),
        ("policies/act/objective.py", "0.5 * (", "0.6 * (", EVERY_STAGE - {"collect"}),
        ("stages/evaluate.py", "_BATCH = 50", "_BATCH = 10", {"evaluate"}),
        ("tasks/metal_touch/contour.py", "ARC_MM = ", "# A comment.\n\nARC_MM  =  ", set()),
        ("tasks/metal_touch/contour.py", "Contour: slide", "Contour. Slide", set()),
        ("policies/act/settings.py", "must be a multiple of 4", "is a multiple of four", set()),
        ("tasks/square/task.py", "_LEASH_M = 0.015", "_LEASH_M = 0.02", set()),
        ("tasks/metal_touch/diamond.py", "_RAMP_MM = 6.0", "_RAMP_MM = 7.0", set()),
        ("policies/diffusion/network.py", "nn.SiLU()", "nn.ReLU()", set()),
        ("spec/registry.py", '"pacact.tasks": {', '"pacact.tasks": {"new": "new:NEW",', set()),
        ("analysis/figures/curves.py", "Learning curves", "Curves", set()),
        ("__init__.py", '__version__ = "', '__version__ = "9', set()),
    ],
)
def test_an_edit_redoes_exactly_the_stages_that_run_that_code(
    engine_copy, monkeypatch, file, old, new, redone
):
    before = contour_jobs(9000)
    monkeypatch.setattr(fingerprint, "ENGINE", engine_copy)
    (engine_copy / "tasks/a_new_task.py").write_text("SIZE = 1\n")
    text = (engine_copy / file).read_text()
    assert old in text
    (engine_copy / file).write_text(text.replace(old, new, 1))
    try:
        assert {job.stage for job_id, job in contour_jobs(9000).items() if job_id not in before} == redone
    finally:
        (engine_copy / file).write_text(text)


def test_the_imports_that_are_followed_are_those_that_grimp_finds():
    graph = grimp.build_graph("pacact_engine", cache_dir=None)
    engine = Package(fingerprint.ENGINE)
    for stage in (stage for stage in STAGES.values() if stage.implementation):
        assert graph.find_upstream_modules(stage.implementation) <= engine.imported_by([stage.implementation])


PACKAGE = {
    "lab/__init__.py": """
        import os
        from pacact_engine.spec.descriptors import RewardInfo
        from pacact_engine.spec.task_info import TaskInfo

        FACTS = dict(title="Lab", summary="", control_hz=10, horizon=9, action_size=1, action="")
        INFO = TaskInfo(
            implementation="lab.task:Lab", inputs={"observation.state": (1,)}, files=(os.environ["CAD"],), **FACTS
        )
        BONUS = RewardInfo(title="Bonus", summary="", term="lab.bonus:bonus")
    """,
    "lab/task.py": "import solver\nSIZE = 1\n",
    "lab/bonus.py": "SCALE = 1\n",
    "lab/loaded_by_name.py": "SIZE = 1\n",
    "lab/assets/scene.xml": "<mujoco/>",
    "lab/assets/part.stl": "solid",
    "lab/README.md": "Notes",
    "cad/fixture.stl": "solid",
    "lab-1.dist-info/METADATA": "Name: lab\nVersion: 1\nRequires-Dist: meshes\nRequires-Dist: plots; extra == 'docs'\n",
    "lab-1.dist-info/entry_points.txt": "[pacact.tasks]\nlab = lab:INFO\n[pacact.rewards]\nbonus = lab:BONUS\n",
    "meshes-1.dist-info/METADATA": "Name: meshes\nVersion: 1\nRequires-Dist: hulls\n",
    "hulls-1.dist-info/METADATA": "Name: hulls\nVersion: 1\n",
    "plots-1.dist-info/METADATA": "Name: plots\nVersion: 1\n",
    "solver-1.dist-info/METADATA": "Name: solver\nVersion: 1\n",
    "solver-1.dist-info/top_level.txt": "solver\n",
}
FROM_COLLECT = ["collect", "evaluate", "posttrain", "pretrain"]
EDITS = [
    ("lab/assets/scene.xml", "mujoco", "mujocp", FROM_COLLECT),
    ("lab/assets/part.stl", "solid", "solid part", FROM_COLLECT),
    ("cad/fixture.stl", "solid", "solid fixture", FROM_COLLECT),
    ("lab/loaded_by_name.py", "1", "2", FROM_COLLECT),
    ("hulls-1.dist-info/METADATA", "Version: 1", "Version: 2", FROM_COLLECT),
    ("solver-1.dist-info/METADATA", "Version: 1", "Version: 2", FROM_COLLECT),
    ("lab/bonus.py", "1", "2", ["evaluate", "posttrain"]),
    ("plots-1.dist-info/METADATA", "Version: 1", "Version: 2", []),
    ("lab/task.py", "SIZE", "# A comment.\nSIZE", []),
    ("lab/README.md", "Notes", "More notes", []),
]
PROGRAM = """
import json, pathlib, sys
from pacact_engine.planning import packages
from pacact_engine.planning.planner import make_plan
from pacact_engine.spec.resolve import resolve

def jobs(raw={"task": "lab", "methods": ["pac-act"], "reward": {"bonus": 1}}):
    return make_plan(resolve(raw)).jobs

redone = []
for file, old, new, _ in json.loads(sys.argv[1]):
    before, path = jobs(), pathlib.Path(file)
    path.write_text(path.read_text().replace(old, new))
    packages.forget_installed()
    redone.append(sorted({job.stage for key, job in jobs().items() if key not in before}))
print(json.dumps([redone, list(jobs({"task": "contour", "methods": ["pac-act-plus"]}))]))
"""


def test_a_packages_data_code_and_dependencies_count_and_installing_it_changes_no_other_job(tmp_path):
    for name, text in PACKAGE.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text))
    printed = subprocess.check_output(
        [sys.executable, "-c", PROGRAM, json.dumps(EDITS)],
        cwd=tmp_path,
        env=os.environ | {"CAD": str(tmp_path / "cad")},
    )
    redone, of_contour = json.loads(printed)
    assert dict(zip([edit[0] for edit in EDITS], redone, strict=True)) == {edit[0]: edit[3] for edit in EDITS}
    assert of_contour == list(contour_jobs())
