"""Lists, comments, the queue, studies and reports, over results that are written by hand."""

import html
import io
import re
import zipfile

import pytest
from pypdf import PdfReader
from sqlalchemy import select, update

from pacact_backend.db.models import Job, Worker
from pacact_backend.experiments import form
from pacact_backend.jobs import dispatch, files, lifecycle, workers
from pacact_backend.jobs.broker import Broker
from pacact_engine.spec.catalog import STAGES
from pacact_engine.spec.resolve import resolve
from pacact_engine.spec.templates import TEMPLATES
from tests.finishing import finish_queued
from tests.people import person
from tests.service.store_lab import CONFIG

API = "/api/v1"
TEXT = "<b>a_b & 50% $x$ #1 =1+1 힘"
sqlite_only = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


def submit(client, headers=None, **raw):
    spec = {"task": "contour", "methods": ["act", "pac-act"], "evaluation": {"episodes": 10}, **raw}
    response = client.post(f"{API}/experiments", json=spec, headers=headers)
    assert response.status_code == 201, response.text
    return response.json()["id"]


def declare_checkpoints(database):
    """A spec that starts from a checkpoint reads its config."""
    with database.read() as session:
        for job in session.scalars(select(Job).where(Job.state == "succeeded")):
            if STAGES[job.stage].trains:
                folder = files.attempt_folder(database.settings.home, job.id, job.attempt) / "policy"
                folder.mkdir(parents=True, exist_ok=True)
                (folder / "config.json").write_bytes(CONFIG)


@pytest.fixture
def work(database):
    """Finishes every queued job. Returns their stages."""

    def run(**outcome):
        stages = finish_queued(database, **outcome)
        declare_checkpoints(database)
        return stages

    return run


def test_searching_filtering_sorting_and_archiving(client, database, work):
    submit(client, name="Été 100%", seeds=[1])
    work(successes=5)
    submit(client, person(database, "first"), name="abc_d", task="cross")
    work(successes=9)
    submit(client, name="abcXd", seeds=[2])
    changed = client.patch(
        f"{API}/experiments/2", json={"tags": " Paper, 힘,paper,", "review": "accepted"}
    ).json()
    assert changed["tags"] == client.get(f"{API}/tags").json() == ["paper", "힘"]

    def found(**query):
        return [item["id"] for item in client.get(f"{API}/experiments", params=query).json()["items"]]

    for query, expected in [
        ({"q": "éTÉ"}, [1]),
        ({"q": "%"}, [1]),
        ({"q": "c_d"}, [2]),
        ({"q": "abc pap"}, [2]),
        ({"q": "#3"}, [3]),
        ({"tag": "Paper", "task": "cross", "owner": "first", "review": "accepted"}, [2]),
        ({"state": "queued"}, [3]),
        ({"sort": "success"}, [2, 1, 3]),
        ({"sort": "steps", "size": 2, "page": 2}, [3]),
    ]:
        assert found(**query) == expected, query
    assert [client.patch(f"{API}/experiments/{n}", json={"archived": True}).status_code for n in (1, 3)] == [
        200,
        409,
    ]
    assert (found(), found(archived=True)) == ([3, 2], [1])
    client.patch(f"{API}/experiments/1", json={"archived": False})
    assert found() == [3, 2, 1]
    assert client.get(f"{API}/experiments", params={"q": "a\0"}).status_code == 422


def test_comments_are_inert_link_to_their_moment_and_tell_whom_they_name(client, database, work):
    first, second = person(database, "first"), person(database, "second")
    submit(client, first, name=TEXT)
    work()
    body = f"@First, see **{TEXT}** [x](javascript:alert(1)) ![y](http://other.test/y.png) `@second` a@second"
    anchor = {"seed": 22, "episode": 1_000_003, "step": 7, "right": "a&b"}
    made = client.post(f"{API}/experiments/1/comments", json={"body": body, "anchor": anchor}).json()
    assert made["url"] == "/experiments/1?seed=22&episode=1000003&step=7&right=a%26b#replay"
    assert f"<strong>{html.escape(TEXT)}</strong>" in made["html"]
    assert not re.search(r'<img|<b>|href="javascript', made["html"])

    def notices(who):
        return [(one["text"], one["read"]) for one in client.get(f"{API}/me/notices", headers=who).json()]

    assert notices(first) == [
        (f"owner named you in a comment on {TEXT}", False),
        (f"{TEXT} succeeded", False),
    ]
    assert notices(second) == []
    assert client.get(f"{API}/me/notices", headers=first).json()[0]["url"] == (
        "/experiments/1?seed=22&episode=1000003&step=7&right=a%26b&comment=1#replay"
    )
    client.post(f"{API}/me/notices/99/read", headers=first)
    assert client.patch(f"{API}/comments/1", json={"body": "mine"}, headers=first).status_code == 403
    assert client.patch(f"{API}/comments/1", json={"body": "@first @second."}).json()["edited_at"]
    assert ([read for _, read in notices(first)], len(notices(second))) == ([True, True], 1)
    assert client.post(f"{API}/experiments/1/comments", json={"body": " \n"}).status_code == 422
    client.delete(f"{API}/comments/1")
    assert client.get(f"{API}/experiments/1/comments").json() == []


def test_two_peoples_changes_to_the_tags_both_hold(client):
    def change(**given):
        return client.patch(f"{API}/experiments/1/tags", json=given)

    submit(client)
    change(add="Old, kept")
    change(add=["theirs"])
    assert change(add=["mine", "Kept"], remove=["OLD", "kept", "absent"]).json() == ["kept", "mine", "theirs"]
    assert "at most 20 tags" in change(add=[f"tag {index}" for index in range(18)]).json()["detail"]
    assert client.get(f"{API}/experiments/1").json()["tags"] == ["kept", "mine", "theirs"]


def test_the_queue_gives_the_order_and_why_each_job_waits(client, database, settings):
    def waiting():
        return [(job["experiment_id"], job["reason"]) for job in client.get(f"{API}/queue").json()["waiting"]]

    submit(client, methods=["act"])
    submit(client, methods=["act"], task="diamond", device="gpu")
    assert waiting()[0] == (1, "No worker is running")
    client.patch(f"{API}/experiments/2", json={"priority": "high"})
    with database.write() as session:
        workers.announce(session, "one", "CPU, 2 cores", 60)
        claim = lifecycle.claim(session, "one", ["cpu"], 60)
    assert claim.description["task"] == "diamond"
    assert waiting()[:4] == [
        (2, "No GPU worker is running"),
        (2, "No GPU worker is running"),
        (1, "Every worker is busy"),
        (1, "Needs the output of: Collect 200 demonstrations"),
    ]
    with database.write() as session:
        lifecycle.finish(session, lifecycle.held(session, claim), lifecycle.Outcome("succeeded", {}))
        assert lifecycle.claim(session, "one", ["cpu"], 60).description["task"] == "contour"
        session.execute(update(Worker).values(alive_until=Worker.alive_until - 61))
    dispatch.dispatch(database, Broker(settings))
    (worker,) = client.get(f"{API}/queue").json()["workers"]
    assert (worker["alive"], worker["jobs"][0]["experiment_id"]) == (False, 1)
    with database.write() as session:
        assert lifecycle.claim(session, "two", ["gpu", "cpu"], 60).description["stage"] == "pretrain"


@sqlite_only
def test_a_preview_counts_the_jobs_that_submitting_then_runs(client, work):
    submit(client)
    work()
    sweep = {"seeds": [22, 32], "sweep": {"posttrain.beta1": [0.3, 1]}, "evaluation": {"episodes": 10}}
    preview = client.post(
        f"{API}/experiments/preview", json={"task": "contour", "methods": ["act", "pac-act"], **sweep}
    ).json()
    assert (preview["runs"], preview["new"], preview["reused"]) == (6, 8, 5)
    assert client.get(f"{API}/experiments").json()["total"] == 1
    submit(client, **sweep)
    assert len(work()) == 8


@sqlite_only
@pytest.mark.parametrize(
    "raw",
    [
        *(template.spec for template in TEMPLATES.values()),
        {"task": "cross", "methods": ["act", "pac-act", "pac-act-plus"], "reuse": False, "device": "gpu"},
        {
            "task": "cross",
            "name": TEXT,
            "act": {"ensemble_decay": 0.123456789012345},
            "methods": ["act-fast"],
            "pace": {"speeds": [1, 2.5]},
        },
        {
            "task": "square",
            "preset": "paper",
            "posttrain": {"log_sigma": None},
            "methods": ["pac-act", "act"],
        },
        {
            "task": "contour",
            "methods": ["act-fast"],
            "sweep": {"pace.speeds": [[1], [2, 3]], "act.pre_norm": [True, False]},
        },
    ],
)
def test_a_clone_that_is_not_edited_gives_the_same_spec(client, raw):
    client.post(f"{API}/experiments", json=raw)
    cloned = form.raw_spec(form.filled(client.get(f"{API}/experiments/1/spec").json()))
    assert resolve(cloned) == resolve(raw)


@sqlite_only
def test_extending_carries_each_seed_on_from_its_own_checkpoint_with_its_lineage(client, database, work):
    submit(client, seeds=[22, 32], methods=["act", "step-ppo"], sweep={"posttrain.beta1": [0, 1]})
    assert client.post(f"{API}/experiments/1/extend", json={"steps": 9000}).status_code == 409
    work()
    client.post(f"{API}/experiments/1/extend", json={"steps": "9e3"}, headers=person(database, "first"))
    assert sorted(work()) == ["evaluate"] * 4 + ["posttrain"] * 4
    before, after = (
        {(one["variant"], one["seed"]): one for one in client.get(f"{API}/experiments/{n}/lineage").json()}
        for n in (1, 2)
    )
    for key in (key for key in before if key[0] != "act"):
        *_, old, new, _ = chain = after[key]["jobs"]
        assert [(link["stage"], link["run_by"]) for link in chain][1:4] == [
            ("pretrain", "owner"),
            ("posttrain", "owner"),
            ("posttrain", "first"),
        ]
        assert (old["job"], after[key]["dataset"]) == (before[key]["checkpoint"], before[key]["dataset"])
        assert new["settings"]["posttrain"] == old["settings"]["posttrain"] | {"steps": 9000}
    rows = client.get(f"{API}/experiments/2/summary").json()["results"]
    assert {row["environment_steps"] for row in rows if row["starts_from"]} == {200}


@sqlite_only
def test_any_checkpoint_can_be_tested_again_or_post_trained(client, work):
    submit(
        client,
        scene={"image_size_px": 32},
        act={"chunk_size": 4, "replan_steps": 4},
        posttrain={"chunk_steps": 4},
    )
    work()
    jobs = {job["stage"]: job["id"] for job in client.get(f"{API}/experiments/1").json()["jobs"]}
    again = client.get(f"{API}/jobs/{jobs['posttrain']}/spec").json()
    submit(client, **again | {"evaluation": {"episodes": 5, "first_seed": 2_000_000}})
    assert work() == ["evaluate"]
    submit(client, **client.get(f"{API}/jobs/{jobs['posttrain']}/spec", params={"method": "pac-act"}).json())
    assert work() == ["posttrain", "evaluate"]
    assert client.get(f"{API}/jobs/{jobs['collect']}/spec").status_code == 409


@sqlite_only
def test_a_report_exports_whole(client, database, work):
    submit(client, methods=["act", {"method": "pac-act", "label": TEXT}])
    work()
    text = (
        f'# Findings\n\n{TEXT} #read("x") @ref \\\n\n- *one*\n- [two](https://other.test)\n\n3. `code`\n\n'
        "> quoted\n\n| a | b |\n|---|---|\n| 1 | |\n\n```\nblock\n```\n---"
    )
    blocks = [
        {"kind": "text", "text": text},
        {
            "kind": "figure",
            "name": "success",
            "experiments": "1",
            "labels": {"act": "Imitation"},
            "size": "one-column",
        },
        {"kind": "figure", "name": "data-scaling", "experiments": [1]},
    ]
    other = person(database, "first")
    assert client.post(f"{API}/reports", json={"title": TEXT, "blocks": blocks}).json()["version"] == 1
    client.post(
        f"{API}/reports/1/blocks",
        json={"kind": "table", "name": "paired", "experiments": [1], "caption": TEXT},
        headers=other,
    )
    assert (
        client.post(
            f"{API}/reports", json={"title": "x", "blocks": [blocks[2] | {"experiments": [9]}]}
        ).status_code
        == 404
    )

    with zipfile.ZipFile(io.BytesIO(client.get(f"{API}/reports/1/export.zip").content)) as archive:
        assert {
            "figures/1-success.csv",
            "figures/1-success.svg",
            "tables/1-paired.tex",
            "specs/1.yaml",
        } <= set(archive.namelist())
        printed = " ".join(
            " ".join(page.extract_text() for page in PdfReader(archive.open("report.pdf")).pages).split()
        )
        page = archive.read("report.html").decode()
    for words in (f'{TEXT} #read("x") @ref', f"Table 1. {TEXT}", "Imitation", "has no data yet", "quoted"):
        assert words.replace(" ", "") in printed.replace(" ", "")
    assert page.count(html.escape(TEXT)) >= 5
    assert "<b>" not in page
    assert {address[:5] for address in re.findall(r'(?:src="|url\()([^")]+)', page)} == {"data:"}
    assert [client.delete(f"{API}/reports/1", headers=who).status_code for who in (other, None)] == [403, 204]
    assert client.post(f"{API}/reports", json={"title": "next"}).json()["id"] == 2
