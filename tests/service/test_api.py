import re
import runpy
from pathlib import Path

import pytest

from pacact_backend.experiments import form
from pacact_engine.spec.settings import Recipe

URL = "/api/v1/experiments"
FORM = {"task": "contour", "preset": "smoke", "methods": ["act", "pac-act"], "seeds": "22", "once_key": "abc"}
sqlite_only = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


def test_submit_list_cancel_and_resume(client):
    first = client.post(URL, content="\ufefftask: Contour\r\nname: 힘 =1+1\r\n".encode())
    assert (first.status_code, first.json()) == (201, {"id": 1})
    client.post(URL, json={"task": "contour"})
    page = client.get(URL, params={"size": 1, "page": 2}).json()
    assert (page["total"], page["pages"], page["items"][0]["name"]) == (2, 2, "힘 =1+1")
    states = [
        client.post(f"{URL}/1/{action}").json()["state"]
        for action in ("cancel", "cancel", "resume", "resume")
    ]
    assert states == ["cancelled", "cancelled", "queued", "queued"]
    assert client.get(f"{URL}/1/summary").json()["results"] == []


@sqlite_only
def test_a_bad_spec_is_refused_by_field_and_nothing_is_queued(client):
    for body, field in [
        ('{"task": "contour", "posttrain": {"chunk_steps": 99}}', "posttrain.chunk_steps"),
        ('{"task": "contour", "reward": {"time": NaN}}', "reward.time"),
        ('{"task": "contour", "task": "contour"}', "task"),
        ('{"task": "contour", "\\ud800": 1}', "spec"),
        ('{"task": "contour", "dataset": "0123456789abcdef0123"}', "dataset"),
        ("", "spec"),
    ]:
        response = client.post(URL, content=body, headers={"Content-Type": "application/json"})
        assert (response.status_code, response.json()["detail"][0]["field"]) == (422, field)
    assert client.post(URL, content=b"#" * 2_000_000).status_code == 413
    assert client.get(URL).json()["total"] == 0


@sqlite_only
@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("2", "no experiment 2"),
        ("1/figures/nope.svg", "learning-curve"),
        ("1/figures/learning-curve.gif", "svg, pdf"),
        ("1/figures/force-histogram.png", "no data yet"),
        ("1/replay", "test episodes"),
    ],
)
def test_what_is_missing_is_a_404_that_says_why(client, path, words):
    client.post(URL, json={"task": "contour"})
    response = client.get(f"{URL}/{path}")
    assert response.status_code == 404
    assert words in response.json()["detail"]


@sqlite_only
def test_the_openapi_description_is_whole(client):
    response = client.get("/openapi.json")
    references = set(re.findall(r'#/components/schemas/([^"]+)', response.text))
    assert {"Spec", "Posttrain"} <= references <= set(response.json()["components"]["schemas"])


def test_the_form_has_a_field_with_help_for_every_setting():
    fields = {field.name for group in form.groups() for field in group.fields if field.help}
    settings = {f"{group}.{key}" for group, values in Recipe().model_dump().items() for key in values}
    assert settings - fields == {"evaluation.conditions"}


@sqlite_only
def test_a_form_sent_twice_creates_one_experiment(client):
    sent = [FORM, FORM, FORM | {"seeds": "32"}]
    places = [client.post("/experiments/new", data=data).headers["location"] for data in sent]
    assert places == ["/experiments/1", "/experiments/1", "/experiments/2"]


@sqlite_only
def test_the_text_box_adds_to_the_fields_and_gets_its_own_errors(client):
    data = FORM | {"posttrain.epochs": " 3 ", "act.pre_norm": "false", "more": "posttrain:\r\n  beta1: 2e0"}
    client.post("/experiments/new", data=data)
    spec = client.get(f"{URL}/1").json()["spec"]
    assert (spec["posttrain"]["epochs"], spec["posttrain"]["beta1"], spec["act"]["pre_norm"]) == (3, 2, False)
    for more in ("posttrain: {beta1: -1}", "posttrain: [", "sweep: {beta1: [1]}"):
        page = client.post("/experiments/new", data=data | {"more": more})
        assert (page.status_code, re.findall(r'id="([\w.]+)-error"', page.text)) == (422, ["more"])


def test_the_settings_page_of_the_docs_is_current(capsys):
    docs = Path(__file__).parents[2] / "docs"
    runpy.run_path(docs / "make_settings.py")
    assert capsys.readouterr().out == (docs / "settings.md").read_text()
