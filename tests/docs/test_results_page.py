"""The command that writes the results page's tables from run folders."""

import pytest

from benchmarks.results import blocks, running
from benchmarks.results.__main__ import EXAMPLES, PAGES
from benchmarks.results.studies import read_studies
from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import write_json
from pacact_engine.spec.reading import read_file
from pacact_engine.spec.resolve import resolve
from tests import made_up

SPEC = {
    "name": "weak",
    "task": "contour",
    "methods": ["act", "act-long", "act-fast", "pac-act-plus"],
    "seeds": [1, 2, 3],
    "evaluation": {"episodes": 10, "conditions": []},
}
SUCCESSES = {"act": 4, "act-long": 6, "act-fast": 5, "pac-act-plus": 10}
END = "<!-- end of results -->"


def write_run(folder, commit, fewer=0, **changes):
    def outcome(run):
        return {"successes": SUCCESSES[run.method] - fewer}

    outputs = made_up.outputs(folder / "jobs", outcome, **SPEC | changes)
    write_json(folder / "spec.json", outputs.spec)
    write_json(folder / "plan.json", outputs.plan.model_dump(mode="json"))
    for job_id, result in outputs.results.items():
        (folder / "jobs" / job_id).mkdir(exist_ok=True)
        write_json(folder / "jobs" / job_id / "result.json", result | {"software": {"commit": commit}})


def studies_in(folder):
    for name in ("weak", "absent"):
        write_json(folder / f"{name}.yaml", SPEC | {"name": name})
    return read_studies([folder / "weak.yaml", folder / "absent.yaml"], [folder / "runs"])


def test_tables_join_a_folder_for_each_seed_and_say_what_is_missing(tmp_path):
    write_run(tmp_path / "runs/one", "aaa", seeds=[1])
    write_run(tmp_path / "runs/deeper/three", "bbb", fewer=2, seeds=[3], demos={"episodes": 100})
    page = "Before.\n" + "".join(
        f"<!-- results: {table} weak absent -->\nold\n{END}\nAfter.\n" for table in blocks.TABLES
    )
    studies = studies_in(tmp_path)
    text = blocks.rewritten(page, studies)

    assert blocks.rewritten(text, studies) == text
    assert (text[:8], text.count(f"{END}\nAfter.\n"), "old" in text) == (
        "Before.\n",
        len(blocks.TABLES),
        False,
    )
    assert "| weak | act-long | 150 | 0 | 0 | – | 3 | 60, –, 40 | 50.0 (" in text
    # Six episodes of 20 to 25 steps, and four of 20 to 23, succeed. A failure counts 600.
    assert "| act-long: 50.0%, 311 steps, peak 19 N | – | 90.0%, " in text
    assert "Run at several commits: aaa, bbb." in text
    assert "`weak` lacks seed 2 of `act`, `act-long`, `act-fast`, `pac-act-plus`." in text
    assert "`weak` was run with other values than its spec gives for demos.episodes." in text
    assert "`absent` has not been run." in text

    write_run(tmp_path / "runs/again", "ccc", seeds=[1], methods=["act"], pretrain={"updates": 9})
    with pytest.raises(PacactError, match="hold different tests of weak: act, seed 1"):
        studies_in(tmp_path)


def test_a_block_without_its_end_is_refused_so_that_no_prose_is_lost():
    page = f"<!-- results: controls a -->\nProse.\n<!-- results: force b -->\n{END}\n"
    with pytest.raises(PacactError, match="has no line"):
        blocks.rewritten(page, {})


def test_every_spec_that_the_pages_name_is_valid_and_has_its_files_name():
    names = blocks.spec_names(page.read_text() for page in PAGES)
    assert {"contour", "contour-few-demos", "square"} <= set(names)
    for name in names:
        assert resolve(read_file(EXAMPLES / f"{name}.yaml")).name == name


@pytest.mark.slow
def test_specs_run_and_resume_and_a_failed_one_stops_no_other(tmp_path):
    specs = [tmp_path / "good.yaml", tmp_path / "bad.yaml"]
    write_json(specs[0], {"name": "good", "task": "toy", "methods": ["act", "act-long"]})
    write_json(specs[1], {"task": "unknown"})
    assert running.run_specs(specs, tmp_path / "runs") == specs[1:]
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/good/jobs/*/result.json")}
    assert running.run_specs(specs[:1], tmp_path / "runs") == []
    assert {path: path.stat().st_mtime_ns for path in finished} == finished
    assert read_studies(specs[:1], [tmp_path / "runs"])["good"].gaps() == []
