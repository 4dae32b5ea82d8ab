from pacact_backend.team.registry import registered
from pacact_engine.spec.servers import api_key_for

SERVER = {"name": "pi", "address": "ws://gpu-box:8000"}


def key_for(database, address):
    with database.read() as session:
        return api_key_for({"name": "pi", "server": {"address": address}}, registered(session))


def test_an_edit_keeps_the_api_key_which_no_answer_shows_and_no_other_address_gets(client, database):
    answers = [client.post("/api/v1/servers", json=SERVER | {"api_key": "s3cret"})]
    listed = client.get("/api/v1/servers").json()["pi"]
    answers.append(client.post("/api/v1/servers", json=SERVER | listed | {"prompt": "Go", "api_key": ""}))
    assert (answers[-1].json()["prompt"], answers[-1].json()["has_api_key"]) == ("Go", True)
    assert (key_for(database, SERVER["address"]), key_for(database, "ws://other:8000")) == ("s3cret", "")

    for change in ({"address": "ws://other:8000"}, {"api_key": "s3cret with spaces"}):
        answers.append(client.post("/api/v1/servers", json=SERVER | change))
        assert answers[-1].json()["detail"][0]["field"] == "api_key"
    answers += [client.get("/api/v1/servers"), client.get("/team")]
    assert "has an API key" in answers[-1].text
    assert not [answer.url for answer in answers if "s3cret" in answer.text]

    assert not client.post("/api/v1/servers", json=SERVER | {"has_api_key": False}).json()["has_api_key"]
    assert key_for(database, SERVER["address"]) == ""
