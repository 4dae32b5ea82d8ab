"""A cell on a server: its import, its page, an edit, and every method in it."""

import io
import json
import zipfile
from dataclasses import asdict

import pytest
import yaml

from pacact_backend.settings import Settings
from pacact_engine.analysis.figures.catalog import NAMES
from pacact_engine.spec.catalog import METHODS
from pacact_engine.spec.settings import Disturbances
from pacact_engine.spec.tasks import TASKS
from tests.cell_files import write_cell
from tests.lerobot_files import zipped
from tests.running import run_queued


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home")


@pytest.fixture
def cell(client, database, tmp_path):
    folder = write_cell(tmp_path / "cell", "plate", force_n={"max": 40})
    (folder / "plate.csv").write_text("x,y,z\n-16,-10,8\n12,-10,8")
    (folder / "notes.txt").write_text("Not used.")
    sent = client.post("/api/v1/imports?name=<i>slot", content=zipped(folder, "wrapped/")).json()
    assert (sent["kind"], sent["url"]) == ("cell", f"/cells/{sent['id']}")
    assert "A worker is building the cell" in client.get(sent["url"]).text
    run_queued(database)
    return sent["id"]


def test_a_cell_is_shown_edited_and_planned(client, cell):
    api = f"/api/v1/cells/{cell}"
    report = client.get(api).json()["report"]
    assert (report["length_mm"], report["steepest_deg"], len(report["joints"])) == (28, 0, 6)
    page = client.get(f"/cells/{cell}").text
    assert "&lt;i&gt;slot" in page and 'name="force_n.max" value="40"' in page
    assert client.get(f"{api}/pictures/wrist.png").content.startswith(b"\x89PNG")
    force = client.get(f"{api}/demonstration").json()["panels"][0]
    assert force["guides"][0]["value"] == 40 and 2 < max(force["series"][0]["y"]) < 20
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"{api}/cell.zip").content))
    assert sorted(archive.namelist()) == ["arm.xml", "cell.yaml", "plate.csv", "plate.stl"]
    assert f'href="/cells/{cell}"' in client.get("/imports").text
    assert f'<option value="{cell}" selected>' in client.get(f"/experiments/new?checkpoint={cell}").text

    for changes, words in (
        ({"robot": "other.xml"}, "cannot be edited"),
        ({"tool.length_mm": "5"}, "must be at least 20"),
        ({"tool.length_mm": "120"}, "Nothing was changed"),
    ):
        assert words in client.post(f"{api}/edits", json=changes).text
    edit = client.post(f"{api}/edits", json={"part.position_m": "0.4, 0.1, 0", "name": "moved"}).json()
    edited = client.get(f"/api/v1/cells/{edit['id']}").json()
    assert (edited["edited_from"], edited["file"]["part"]["position_m"]) == (cell, [0.4, 0.1, 0])
    assert client.get(api).json()["file"]["part"]["position_m"] == [0.45, 0, 0]

    spec = {"task": "cell", "cell": cell, "methods": ["pac-act"]}
    number = client.post("/api/v1/experiments", json=spec).json()["id"]
    stored = client.get(f"/api/v1/experiments/{number}").json()["spec"]
    assert (stored["reward"]["force_threshold_n"], stored["randomise"]["position_range_mm"]) == (20, 15)
    assert {condition["position_range_mm"] for condition in stored["evaluation"]["conditions"]} == {15}
    assert (
        "no imported cell has the id"
        in client.post("/api/v1/experiments", json=spec | {"cell": edit["id"]}).text
    )


@pytest.mark.slow
def test_every_method_disturbance_figure_replay_and_export_works_in_a_cell(client, database, cell):
    def made(path):
        if client.get(path).status_code == 202:
            run_queued(database)
        response = client.get(path)
        assert response.status_code == 200, response.text
        return response

    harsh = yaml.safe_load("""{name: harsh, position_range_mm: 25, part_height_mm: 1, friction_scale: 2,
        stiffness_scale: 2, camera_shift_mm: 2, camera_turn_deg: 1, lighting_scale: 0.7, image_noise: 4,
        observation_delay_steps: 1, action_delay_steps: 1}""")
    assert set(Disturbances.model_fields) <= set(harsh)
    methods = [name for name, method in METHODS.items() if method.policy in ("act", "diffusion", "fact")]
    disturbed = {
        "evaluation": {"conditions": [{"name": "nominal"}, harsh], "protocols": ["completion", "force"]}
    }
    spec = {
        "task": "cell",
        "cell": cell,
        "preset": "smoke",
        "methods": [{"method": "act", "overrides": disturbed}, *(name for name in methods if name != "act")],
        "scene": {"image_size_px": 16},
        "evaluation": {"episodes": 1, "protocols": ["completion"]},
    }
    number = client.post("/api/v1/experiments", json=spec).json()["id"]
    run_queued(database)
    api = f"/api/v1/experiments/{number}"
    assert client.get(api).json()["state"] == "succeeded"
    rows = made(f"{api}/summary").json()["results"]
    assert {row["method"] for row in rows} == set(methods) and {row["max_limit_n"] for row in rows} == {40}
    for ending in ("", "/episodes", "/spec", "/lineage"):
        made(f"/experiments/{number}{ending}")
    made(f"/experiments/new?clone={number}")
    drawn = [name for name in NAMES if made(f"{api}/figures/{name}.json").json()["panels"]]
    assert {"trajectories", "failure-map", "force-histogram", "disturbances"} <= set(drawn)
    made(f"{api}/figures/trajectories.pdf")
    made(f"{api}/failures")

    replay = made(f"{api}/replay").json()
    assert [shape["role"] for shape in replay["drawing"]["shapes"]].count("region") == 4
    assert replay["drawing"] != json.loads(json.dumps(asdict(TASKS["cell"].drawing)))
    track = replay["tracks"][0]
    made(f"/api/v1/jobs/{track['job']}/recordings/{track['recording']}/{replay['episode']}/replay.mp4")
    lineage = client.get(f"{api}/lineage").json()[0]
    assert len(made(f"/api/v1/jobs/{lineage['dataset']}/demonstrations.json").json()["paths_mm"]) == 4
    checkpoint = lineage["checkpoint"]
    card = zipfile.ZipFile(io.BytesIO(made(f"/api/v1/jobs/{checkpoint}/exports/onnx.zip").content))
    assert b"unit vector from the tip up the tool" in card.read(f"onnx-{checkpoint}/README.md")
    made(f"/experiments/new?checkpoint={checkpoint}&method=pac-act")

    uploaded = client.post("/api/v1/imports", content=made(f"{api}/archive.zip").content).json()
    made(f"/cells/{made('/api/v1' + uploaded['url']).json()['spec']['cell']}")
