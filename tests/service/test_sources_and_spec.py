"""What an experiment was made from, what its Spec tab says that it ran, and how long the next one will take."""

import html
import re
import shutil

import pytest
from sqlalchemy import update

from pacact_backend.db.models import Job
from pacact_backend.experiments import sources
from pacact_backend.experiments.schemas import Source
from pacact_backend.jobs import lifecycle
from pacact_backend.settings import Settings
from pacact_engine.planning.plan import StageJob
from pacact_engine.spec import reading
from pacact_engine.spec.resolve import resolve
from tests.finishing import finish_queued
from tests.forms import Page
from tests.running import run_queued
from tests.samples import DATA
from tests.service.store_lab import StoreLab
from tests.service.test_review import API, TEXT, sqlite_only, submit
from tests.service.test_upkeep import opened


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def job_of(client, number, stage):
    jobs = client.get(f"{API}/experiments/{number}").json()["jobs"]
    return [job["id"] for job in jobs if job["stage"] == stage][-1]


def start_from(client, address, changes=None):
    """Opens the form at an address, and sends it."""
    response = Page(client.get(address).text).send(client, changes, address)
    assert response.status_code == 303, Page(response.text).problems
    return int(response.headers["location"].rpartition("/")[2])


def sources_of(client, number):
    listed = client.get(f"{API}/experiments/{number}").json()["sources"]
    return [(source["kind"], source["experiment"], source["deleted"]) for source in listed]


def test_a_clone_an_extension_and_a_start_from_a_checkpoint_name_their_source(client, database):
    submit(client, name=TEXT)
    StoreLab(client, database).work()
    clone = start_from(client, "/experiments/new?clone=1", {"seeds": "5"})
    extension = client.post(f"{API}/experiments/1/extend", json={"steps": 9000}).json()["id"]
    retest = start_from(client, f"/experiments/new?checkpoint={job_of(client, 1, 'posttrain')}")
    by_api = client.post(f"{API}/experiments?clone_of={retest}", json={"task": "cross"}).json()["id"]
    assert [sources_of(client, number) for number in (1, clone, extension, retest, by_api)] == [
        [],
        [("clone", 1, False)],
        [("extension", 1, False)],
        [("checkpoint", 1, False)],
        [("clone", retest, False)],
    ]
    assert client.post(f"{API}/experiments?clone_of=99", json={"task": "cross"}).status_code == 404
    for tab in ("", "/spec"):
        assert f"Cloned from #1 {TEXT}" in words(client.get(f"/experiments/{clone}{tab}").text)

    client.patch(f"{API}/experiments/1", json={"archived": True})
    assert client.delete(f"{API}/experiments/1").status_code == 204
    assert sources_of(client, clone) == [("clone", 1, True)]
    assert f"#1 {TEXT}, since deleted" in words(client.get(f"/experiments/{clone}").text)


def test_a_start_from_an_imported_checkpoint_names_the_import(database):
    job = StageJob(
        stage="checkpoint",
        task="",
        task_version=0,
        seed=None,
        settings={},
        input=None,
        made_with={},
        salt="",
        chunk_size=8,
        episode_seeds=(),
        arguments={"name": TEXT},
    )
    spec = resolve({"task": "contour", "methods": [{"method": "act", "checkpoint": job.id}]})
    with database.write() as session:
        lifecycle.adopt(session, job.id, job, {"seconds": 1})
        assert sources.recorded(session, spec, None) == [Source(kind="import", name=TEXT)]


@sqlite_only
def test_a_clone_on_another_task_does_not_keep_the_default_name(client):
    submit(client, preset="smoke")
    by_form = start_from(client, "/experiments/new?clone=1", {"task": "diamond"})
    by_api = submit(client, **client.get(f"{API}/experiments/1/spec").json() | {"task": "cross"})
    names = [client.get(f"{API}/experiments/{number}").json()["name"] for number in (1, by_form, by_api)]
    assert names == ["contour-smoke", "diamond-smoke", "cross-smoke"]


def spec_tab(client, number):
    """Returns the words of each variant's row, and of each setting by its path."""
    page = client.get(f"/experiments/{number}/spec").text
    variants = [words(row) for row in re.findall(r'<th scope="row">.*?</tr>', page, re.S)]
    settings = re.findall(r'id="(\w+\.\w+)">.*?<dd>(.*?)</dd>', page, re.S)
    return variants, {path: words(value) for path, value in settings}


@sqlite_only
def test_the_spec_tab_shows_the_settings_that_were_read_and_each_variants_differences(client):
    raw = {
        "task": "contour",
        "demos": {"episodes": 10},
        "methods": [
            {"method": "act", "overrides": {"evaluation": {"episodes": 5}}},
            {"method": "pac-act", "label": TEXT, "overrides": {"posttrain": {"beta2": 1}}},
        ],
        "sweep": {"posttrain.beta1": [0, 3]},
        "evaluation": {"conditions": [{"name": "nominal"}, {"name": "late", "action_delay_steps": 2}]},
    }
    submit(client, **raw)
    variants, settings = spec_tab(client, 1)
    assert variants[0] == "act ACT Demonstrations evaluation.episodes 5"
    assert variants[1].endswith("(start) ACT Demonstrations None")
    for row, beta1 in zip(variants[2:], (0, 3), strict=True):
        assert row.startswith(TEXT)
        assert row.endswith(f"PAC-ACT Demonstrations posttrain.beta1 {beta1} posttrain.beta2 1")
    assert settings["demos.episodes"] == "10 preset: 200"
    assert settings["posttrain.beta1"] == "by variant"
    assert settings["posttrain.beta2"] == "1 preset: 0.1"
    assert settings["evaluation.episodes"] == "50 or by variant"
    assert settings["act.chunk_size"] == "32"
    assert settings["evaluation.conditions"].startswith(
        "nominal late (action_delay_steps 2) preset: nominal darker (lighting_scale 0.6, episodes 20) brighter"
    )
    assert not [path for path in settings if path.startswith(("diffusion.", "teaching.", "plus."))]
    assert resolve(reading.parse(client.get(f"{API}/experiments/1/spec.yaml").content)) == resolve(raw)


@sqlite_only
def test_a_retest_runs_as_the_form_shows_also_at_the_presets_value_and_so_does_its_clone(client, database):
    usual = str(resolve({"task": "toy"}).value("act.replan_steps"))
    assert usual != "1"
    submit(client, task="toy", methods=["act"], act={"replan_steps": 1})
    run_queued(database)
    checkpoint = job_of(client, 1, "pretrain")
    address = f"/experiments/new?checkpoint={checkpoint}"
    assert Page(client.get(address).text).data["act.replan_steps"] == "1"
    as_stored = start_from(client, address)
    changed = start_from(client, address, {"act.replan_steps": usual})
    clone = start_from(client, f"/experiments/new?clone={changed}")
    tests = [job_of(client, number, "evaluate") for number in (1, as_stored, changed, clone)]
    assert tests[0] == tests[1] != tests[2] == tests[3]

    for number, replan_steps in ((as_stored, "1"), (clone, usual)):
        variants, settings = spec_tab(client, number)
        assert f"Stored checkpoint {checkpoint}" in variants[0]
        assert settings["act.replan_steps"].split()[0] == replan_steps
        assert not {"act.width", "pretrain.updates", "demos.episodes"} & set(settings)


def offers(client, number):
    """Returns whether the page offers Extend, and its links that start from a checkpoint, by their words."""
    page = client.get(f"/experiments/{number}").text
    links = re.findall(r'href="(/experiments/new\?checkpoint=[^"]+)">([^<]+)', page)
    return 'popovertarget="extending"' in page, [(text, html.unescape(address)) for address, text in links]


def extends(client, number):
    return client.post(f"{API}/experiments/{number}/extend", json={"steps": 9000}).status_code == 201


@sqlite_only
def test_extend_and_post_training_are_offered_exactly_where_they_work(client, database):
    long = "x" * 95
    methods = ["diffusion", {"method": "pac-act", "label": long}]
    submit(client, task="toy", methods=methods, sweep={"posttrain.beta1": [0, 1]})
    assert offers(client, 1) == (False, [])
    run_queued(database)
    can_extend, links = offers(client, 1)
    again, further = "Test it again", "Post-train from it"
    assert [text for text, _ in links] == [again, further] * 4
    assert (can_extend, extends(client, 1)) == (True, True)
    numbers = [start_from(client, address) for _, address in links]
    of_diffusion = f"{links[0][1]}&method=pac-act"
    assert client.get(of_diffusion).status_code == 422

    # The retest of a post-trained checkpoint has a post-training job among its stages, but nothing to extend.
    retest = numbers[-2]
    assert client.get(f"{API}/experiments/{retest}").json()["state"] == "succeeded"
    assert job_of(client, retest, "posttrain")
    assert (offers(client, retest)[0], extends(client, retest)) == (False, False)


def test_an_experiment_of_the_first_release_has_a_spec_tab_and_can_be_cloned_and_followed_up(tmp_path):
    home = shutil.copytree(DATA / "homes/0.1.0/home", tmp_path / "home")
    with opened(Settings(home=home)) as (client, _):
        client.follow_redirects = False
        variants, settings = spec_tab(client, 1)
        assert [row.split()[0] for row in variants] == ["act", "pac-act-plus"]
        assert (settings["act.width"], sources_of(client, 1)) == ("8 preset: 32", [])
        can_extend, links = offers(client, 1)
        assert (can_extend, extends(client, 1), len(links)) == (True, True, 6)
        for address in ("/experiments/new?clone=1", *(address for _, address in links)):
            start_from(client, address)


def test_the_estimate_learns_each_stages_speed_from_earlier_runs_of_the_task_and_preset(client, database):
    def preview(**changes):
        spec = {"task": "contour", "methods": ["act"], "reuse": False, **changes}
        return client.post(f"{API}/experiments/preview", json=spec).json()

    before = preview()
    assert before["estimate"] == {"seconds": pytest.approx(before["nominal_s"]), "measured": False}
    submit(client, methods=["act"])
    finish_queued(database)
    with database.write() as session:
        session.execute(update(Job).values(spent_s=3 * Job.nominal_s))
    assert preview()["estimate"] == {"seconds": pytest.approx(3 * before["nominal_s"]), "measured": True}
    assert not preview(preset="smoke")["estimate"]["measured"]
    assert not preview(methods=["pac-act"], seeds=[1, 2])["estimate"]["measured"]


@sqlite_only
def test_policies_that_replan_differently_are_shown_and_compared_as_such(client, database):
    submit(client, task="toy", methods=["act"])
    run_queued(database)
    start = {"method": "pac-act", "checkpoint": job_of(client, 1, "pretrain")}
    submit(client, task="toy", methods=[start], act={"replan_steps": 1})
    run_queued(database)
    variants, _ = spec_tab(client, 2)
    assert ["act.replan_steps" in row for row in variants] == [False, True]
    caution = "pac-act replans every 2 steps, and pac-act (start) every 1."
    assert caution in words(client.get("/experiments/2").text)
    assert caution in client.get(f"{API}/experiments/2/tables/paired.md").text
    table = client.get(f"{API}/compare/tables/settings.csv?experiments=1,2").text.replace('"', "")
    assert "act.replan_steps,1,pac-act (start)" in table
    assert "steps between replans in the test,2,act; pac-act" in table
    unknown = client.get(f"{API}/compare/tables/paired.md?experiments=1,2&baseline=akt")
    assert (unknown.status_code, "There are: act, " in unknown.text) == (404, True)
