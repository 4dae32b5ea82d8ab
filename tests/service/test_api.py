import re

import pytest

URL = "/api/v1/experiments"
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
