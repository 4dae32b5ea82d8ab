import shutil

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from pacact_backend.db.migrate import open_database
from pacact_backend.jobs import workers
from pacact_backend.settings import Settings
from pacact_backend.upkeep import backup, restoring
from pacact_engine.spec.experiment import Spec
from tests.samples import DATA, pacact
from tests.servers import free_port
from tests.service.test_upkeep import opened

URL = "/api/v1/experiments"
sqlite_only = pytest.mark.parametrize("settings", ["sqlite"], indirect=True)


def test_every_numeric_setting_has_both_limits():
    def numbers(schema):
        if isinstance(schema, dict) and schema.get("type") in ("number", "integer") and "enum" not in schema:
            yield schema
        elif isinstance(schema, dict | list):
            for part in schema.values() if isinstance(schema, dict) else schema:
                yield from numbers(part)

    found = list(numbers(Spec.model_json_schema()))
    assert len(found) > 100
    for schema in found:
        assert {"minimum", "exclusiveMinimum"} & set(schema) and "maximum" in schema, schema


@sqlite_only
@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"pretrain": {"batch_size": 4096}}, "pretrain.batch_size"),
        (
            {"posttrain": {"environments": 1024, "rollout_chunks": 1024, "steps": 10**9}},
            "posttrain.rollout_chunks",
        ),
        ({"sweep": {"posttrain.minibatch": [32, 512]}}, "posttrain.minibatch"),
    ],
)
def test_a_spec_that_cannot_fit_in_the_largest_workers_memory_is_refused(client, database, changes, field):
    spec = {"task": "contour", "preset": "paper"}
    with database.write() as session:
        workers.announce(session, "one", "CPU", 60, memory_bytes=24e9)
    assert client.post(URL, json=spec).status_code == 201
    (problem,) = client.post(URL, json=spec | changes).json()["detail"]
    assert (problem["field"], "the largest worker has 24.0 GB" in problem["msg"]) == (field, True)
    with database.write() as session:
        workers.announce(session, "other", "CPU", 60, memory_bytes=1e13)
    assert client.post(URL, json=spec | changes).status_code == 201


def test_a_local_run_that_cannot_fit_is_refused_before_it_starts(tmp_path):
    spec = "{task: contour, preset: paper, posttrain: {environments: 1024, rollout_chunks: 1024, minibatch: 65536}}"
    (tmp_path / "spec.yaml").write_text(spec)
    refused = pacact("run", tmp_path / "spec.yaml", "--out", tmp_path / "run")
    assert (refused.returncode, "GB of memory" in refused.stderr, (tmp_path / "run").exists()) == (
        2,
        True,
        False,
    )


@pytest.mark.parametrize(
    "settings", [pytest.param("sqlite", marks=pytest.mark.slow), "postgres"], indirect=True
)
def test_no_request_that_schemathesis_makes_up_gives_a_server_error(settings, tmp_path, monkeypatch):
    # An id that it makes up must not be looked for on the real Hub.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    source = Settings(home=shutil.copytree(max((DATA / "homes").iterdir()) / "home", tmp_path / "source"))
    backup.backup(open_database(source), tmp_path / "backup.zip")
    restoring.restore(settings, tmp_path / "backup.zip")
    with opened(settings) as (client, _):
        schema, problems, sent = schemathesis.openapi.from_dict(client.get("/openapi.json").json()), {}, []
        real = {
            "job_id": client.get(f"{URL}/1").json()["jobs"][-1]["id"],
            "recording": "force-0",
            "extension": "json",
        }
        real |= dict.fromkeys(("experiment_id", "report_id", "comment_id"), 1) | {"user_id": 2}
        operations = [one.ok() for one in schema.get_all_operations()]
        for operation in sorted(operations, key=lambda one: one.method == "delete"):

            @hypothesis_settings(
                max_examples=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
            )
            @given(
                st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)),
                st.booleans(),
            )
            def attempt(case, with_real_ids):
                if with_real_ids:
                    case.path_parameters |= {key: real[key] for key in case.path_parameters if key in real}
                    case.path_parameters |= {
                        key: "success" if "figures" in case.path else "paired"
                        for key in case.path_parameters
                        if key == "name"
                    }
                request = case.as_transport_kwargs(base_url="http://localhost")
                prepared = requests.Request(**request).prepare()
                sent.append(prepared.url)
                headers = {
                    key: value.encode("latin-1")
                    for key, value in prepared.headers.items()
                    if key != "Authorization"
                }
                try:
                    status = client.request(
                        prepared.method, prepared.url, content=prepared.body, headers=headers
                    ).status_code
                except Exception as error:
                    status = repr(error)[:300]
                if not isinstance(status, int) or status >= 500:
                    problems[case.operation.label] = (status, prepared.url, prepared.body)

            attempt()
    assert len(sent) > 300
    assert problems == {}
