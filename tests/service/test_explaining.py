"""The verdict, the causes of failure and the list's results, through the pages and the API."""

import html
import re

import pytest

from pacact_backend.db.models import Experiment, Job, State
from pacact_backend.jobs import files, lifecycle
from pacact_engine.planning.plan import StageJob
from tests import made_up
from tests.finishing import finish_queued

LABEL = "<b>ours</b> & co"
SPEC = {
    "task": "contour",
    "methods": ["act", {"method": "pac-act", "label": LABEL}],
    "evaluation": {"episodes": 30, "protocols": ["completion"], "conditions": []},
}
on_sqlite = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


def finish_one(session, database, claim, **outcome):
    folder = files.attempt_folder(database.settings.home, claim.job_id, claim.attempt)
    result = made_up.write_result(StageJob.model_validate(claim.description), folder, **outcome)
    lifecycle.finish(session, lifecycle.held(session, claim), lifecycle.Outcome("succeeded", result))


def link(page, text):
    return html.unescape(re.search(rf'href="([^"]*)">{text}', page)[1])


@on_sqlite
def test_a_page_leads_from_its_verdict_to_the_episodes_and_the_next_experiment(client, database):
    client.post("/api/v1/experiments", json=SPEC).raise_for_status()
    assert client.get("/api/v1/experiments/1/verdict").status_code == 404
    with database.write() as session:
        while claim := lifecycle.claim(session, "worker", ["cpu"], 60):
            start = session.get(Job, claim.description["input"] or "")
            is_improved = start is not None and start.stage == "posttrain"
            finish_one(session, database, claim, successes=30 if is_improved else 12)

    verdict = client.get("/api/v1/experiments/1/verdict").json()
    page = client.get("/experiments/1").text
    assert LABEL not in page
    assert LABEL in verdict["sentences"][0]
    assert all(sentence in html.unescape(page) for sentence in verdict["sentences"])
    assert 'class="badge good">Works' in client.get("/experiments").text

    act, ours = client.get("/api/v1/experiments/1/failures").json()
    assert (act["failures"], ours["failures"], ours["causes"]) == (18, 0, [])
    assert client.get(link(page, "<b>18</b> of 30")).text.count(">Replay 10") == 18
    assert client.get("/api/v1/experiments/1/episodes?cause=dropped").json()["total"] == 0
    assert client.get("/api/v1/experiments/1/episodes?cause=bored").status_code == 422

    assert "act-fast control" in client.get(link(page, "Add the missing controls")).text
    assert client.get("/experiments/new?clone=1&step=wider").status_code == 404
    assert client.get("/experiments/new?step=controls").status_code == 422
    (step,) = verdict["next_steps"]
    assert client.post("/api/v1/experiments", json=step["spec"]).is_success
    assert sorted(finish_queued(database)) == ["evaluate", "evaluate", "imitate", "speedup"]


@on_sqlite
def test_a_finished_experiment_that_fails_does_not_look_good(client, database):
    client.post("/api/v1/experiments", json=SPEC)
    finish_queued(database, successes=0)
    for page in (client.get("/experiments").text, client.get("/experiments/1").text.split('id="stages"')[0]):
        badges = re.findall(r'class="badge ([\w-]+)">([^<]+)', page)
        assert badges == [("finished", "Finished"), ("failing", "Mostly fails")]


def test_the_list_shows_a_test_that_finished_after_the_cancelling(client, database):
    client.post("/api/v1/experiments", json=SPEC | {"methods": ["act"]})
    with database.write() as session:
        while (claim := lifecycle.claim(session, "worker", ["cpu"], 60)).description["stage"] != "evaluate":
            finish_one(session, database, claim)
    running = client.get("/experiments").text
    assert "waits for a worker" in running
    assert "minute left" not in running + client.get("/experiments/1").text

    client.post("/api/v1/experiments/1/cancel").raise_for_status()
    assert "Stopped before any result" in client.get("/experiments").text
    with database.write() as session:
        finish_one(session, database, claim, successes=15)
    (item,) = client.get("/api/v1/experiments").json()["items"]
    assert (item["state"], item["headline"][0]["success_percent"]) == ("cancelled", 50)


def test_the_list_shows_the_held_out_error_of_an_offline_experiment(client, database):
    client.post("/api/v1/experiments", json=SPEC | {"methods": ["act"], "seeds": [1, 2]})
    finish_queued(database)
    with database.write() as session:
        experiment = session.get_one(Experiment, 1)
        runs = [run | {"jobs": {"pretrain": run["jobs"]["pretrain"]}} for run in experiment.plan["runs"]]
        for run, l1 in zip(runs, (0.1, 0.2), strict=True):
            job = session.get_one(Job, run["jobs"]["pretrain"])
            job.result = job.result | {"validation": {"l1": l1}}
        experiment.task, experiment.headline = "offline", []
        experiment.plan = experiment.plan | {"runs": runs}
        assert experiment.state == State.SUCCEEDED
    page = client.get("/experiments").text
    assert "<b>0.150</b>" in page
    assert "None yet" not in page
