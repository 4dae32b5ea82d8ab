"""Stores a small home for this release, which every later one must open: python -m tests.data.make_home"""

import json
import shutil
import socket
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

from pacact_engine import __version__
from pacact_engine.data.dataset import Dataset
from pacact_engine.data.frames import StreamedFrames
from pacact_engine.inference import load_policy
from tests.samples import DATA, tiny
from tests.servers import serving

ACCOUNT = {"name": "member", "password": "only for this fixture"}
SPEC = tiny(
    name="stored 힘",
    methods=["act", "pac-act-plus"],
    demos={"episodes": 1},
    act={"width": 8, "feedforward": 8},
    teaching={"steps": 100, "environments": 2, "teacher_updates": 5},
    evaluation={"episodes": 1},
)


def fill(server):
    api, jobs = server.api, server.ended(server.submit(SPEC))["jobs"]
    code = api.post("/invitations", json={}).json()["secret"].partition("code=")[2]
    api.post("/join", json={"code": code, **ACCOUNT})
    api.patch("/experiments/1", json={"tags": ["kept"], "review": "accepted"})
    api.post(
        "/experiments/1/comments",
        json={"body": "@member *look*", "anchor": {"episode": 1_000_000, "step": 3}},
    )
    blocks = [{"kind": "text", "text": "Words"}, {"kind": "figure", "name": "success", "experiments": [1]}]
    api.post("/reports", json={"title": "A report", "blocks": blocks})
    paths = ["/users", "/reports/1", *(f"/experiments/1{end}" for end in ("", "/summary", "/comments"))]
    answers = {
        path: api.get(path).json() for path in (*paths, *(f"/jobs/{job['id']}/metrics" for job in jobs))
    }
    del answers["/experiments/1"]["workers"]
    return answers


if __name__ == "__main__":
    target = DATA / "homes" / __version__
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        with serving(home) as server:
            answers = {"api": fill(server), "account": ACCOUNT}
        with closing(sqlite3.connect(home / "pacact.db", isolation_level=None)) as database:
            database.execute("UPDATE jobs SET worker = replace(worker, ?, 'host')", [socket.gethostname()])
            database.executescript("DELETE FROM credentials; VACUUM")
        dataset = Dataset(next(home.glob("jobs/*/*/dataset")))
        seen = {camera: StreamedFrames(dataset, camera)[np.array([5])][0] for camera in dataset.cameras}
        seen["observation.state"] = dataset.column("observation.state")[5]
        answers["dataset"] = str(dataset.root.relative_to(home))
        answers["actions"] = {
            str(path.relative_to(home)): load_policy(path).predict_chunk(seen).tolist()
            for path in home.glob("jobs/*/*/policy")
        }
        shutil.copytree(home, target / "home", ignore=shutil.ignore_patterns("broker.db*", "cache"))
    (target / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
