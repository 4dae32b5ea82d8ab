"""The page of an experiment does a bounded amount of work, and is never stale."""

import re
from functools import partial

import pytest
from sqlalchemy import event

from pacact_backend.db.models import Job, State
from pacact_backend.experiments import views
from pacact_backend.experiments.recent import Recent
from pacact_backend.experiments.service import new_experiment
from pacact_backend.jobs import files, lifecycle
from pacact_backend.results import overview
from pacact_engine.analysis import recordings
from pacact_engine.planning.planner import make_plan
from pacact_engine.spec.resolve import resolve
from tests import made_up

SPEC = {
    "task": "contour",
    "methods": ["act", "pac-act"],
    "seeds": [1, 2],
    "evaluation": {
        "episodes": 10,
        "conditions": [{"name": "nominal"}, {"name": "late", "action_delay_steps": 1}],
    },
}


def stock(database, home, **outcome):
    """A finished experiment, and the id of its last test."""
    spec = resolve(SPEC)
    plan = make_plan(spec)
    with database.write() as session:
        for job_id, job in plan.jobs.items():
            result = made_up.write_result(job, files.attempt_folder(home, job_id, 1), **outcome)
            lifecycle.adopt(session, job_id, job, result)
        lifecycle.start(session, new_experiment(session, spec, 1, "", None), plan)
    return plan


def successes(html):
    table = html[html.index('id="before-after"') : html.index("</section>", html.index('id="before-after"'))]
    return re.findall(r'"Success"><b>\d+%</b>.*?(\d+) of 10', table, re.DOTALL)


def test_a_poll_reads_no_result_plan_or_episode_again_until_a_job_changes(
    client, database, settings, monkeypatch
):
    plan = stock(database, settings.home, successes=7)
    assert successes(client.get("/experiments/1").text) == ["7"] * 4
    statements, paths, read_table = [], [], recordings.read_table
    event.listen(database.engine, "before_cursor_execute", lambda *arguments: statements.append(arguments[2]))
    monkeypatch.setattr(recordings, "read_table", lambda path: paths.append(path) or read_table(path))
    assert successes(client.get("/experiments/1/live").text) == ["7"] * 4
    assert statements
    assert not paths
    assert not [text for text in statements if re.search(r"jobs\.result|experiments\.plan", text)]

    last = plan.runs[-1].jobs["evaluate"]
    with database.write() as session:
        session.get_one(Job, last).state = State.RUNNING
    assert successes(client.get("/experiments/1/live").text) == ["7"] * 3
    with database.write() as session:
        job = session.get_one(Job, last)
        job.result = made_up.write_result(
            plan.jobs[last], files.attempt_folder(settings.home, last, 2), successes=9
        )
        job.state, job.attempt = State.SUCCEEDED, 2
    assert successes(client.get("/experiments/1/live").text) == ["7", "7", "7", "9"]


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_pages_together_hold_every_stage_and_result_once(client, database, settings, monkeypatch):
    monkeypatch.setattr(views, "STAGES_PER_PAGE", 5)
    monkeypatch.setattr(overview, "RUNS_PER_PAGE", 3)
    plan = stock(database, settings.home)
    failed = list(plan.jobs)[-2]
    with database.write() as session:
        session.get_one(Job, failed).state = State.FAILED
    pages = [client.get(f"/experiments/1?stages={page}&results={page}").text for page in (1, 2)]
    stages = [job_id for html in pages for job_id in re.findall(r'id="job-(\w+)"', html)]
    assert (sorted(stages), stages[0]) == (sorted(plan.jobs), failed)
    assert [re.findall(r'</span>([\w-]+)\s+<span class="detail">mean of 2', html) for html in pages] == [
        ["act"],
        ["pac-act"],
    ]
    assert pages[1].count("Change from act") == 2
    assert "/experiments/1/live?stages=2&amp;results=2" in pages[1]
    assert "Variants: page 2 of 2" in client.get("/experiments/1/live?results=99").text

    replay = client.get("/api/v1/experiments/1/replay?pair=true&left=pac-act&right=act").json()
    assert ([track["variant"] for track in replay["tracks"]], replay["variants"]) == (
        ["pac-act", "act"],
        ["act", "pac-act"],
    )


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    "change", [made_up.bare, partial(made_up.faulted, count=10)], ids=["bare", "never acted"]
)
def test_no_page_shows_a_force_that_was_not_measured(client, database, settings, change):
    stock(database, settings.home, change=change)
    for path in ("/experiments", "/experiments/1", "/experiments/1/episodes", "/compare?experiments=1"):
        html = client.get(path).raise_for_status().text
        if "compare" in path:
            assert ('id="force-histogram"' in html) == (change is not made_up.bare)
        assert not re.search(r"\b0(\.0)? N", html), path
        assert bool(re.search("[Ff]aulted|Never acted|policy fault</span>", html)) == (
            change is not made_up.bare
        ), path


def test_the_least_recently_used_value_goes_first_and_none_takes_all_the_room():
    recent = Recent(capacity=10)
    for key, weight in (("old", 3), ("used", 3), ("new", 2)):
        recent.put(key, key, weight)
    recent.get("old")
    recent.put("huge", "huge", 1000)
    assert [recent.get(key) for key in ("old", "used", "new", "huge")] == ["old", None, "new", "huge"]
