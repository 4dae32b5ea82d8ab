"""Faults that release 0.1.0 stored as a peak of 0 N no longer sort first."""

import shutil

import pytest
from sqlalchemy import MetaData, create_engine, select

from pacact_backend.db.migrate import setting_up, upgrade
from pacact_backend.experiments.listing import Listing, page_of
from tests.samples import DATA

NEVER_ACTED = {"readings": 0, "policy_faults": 1, "time_outs": 0, "max_peak_force_n": 0.0}
CUT_SHORT = {"readings": 3, "policy_faults": 1, "time_outs": 0, "max_peak_force_n": 0.01}


def stored_tables(folder):
    engine = create_engine(f"sqlite:///{shutil.copy(DATA / 'homes/0.1.0/home/pacact.db', folder)}")
    metadata = MetaData()
    metadata.reflect(engine)
    with engine.connect() as connection:
        rows = {
            name: [dict(row) for row in connection.execute(select(metadata.tables[name])).mappings()]
            for name in ("users", "jobs", "experiments")
        }
    engine.dispose()
    return metadata.tables, rows


def add_faulty_copy(rows, number, changes):
    """Of the stored experiment, as 0.1.0 would have kept it had each test ended like this."""
    original, jobs = rows["experiments"][0], {job["id"]: job for job in rows["jobs"]}
    runs = []
    for run in original["plan"]["runs"]:
        test = jobs[run["jobs"]["evaluate"]]
        result = test["result"] | {"rows": [row | changes for row in test["result"]["rows"]]}
        rows["jobs"].append(test | {"id": f"{number}{test['id']}", "result": result})
        runs.append(run | {"jobs": {"evaluate": rows["jobs"][-1]["id"]}})
    peak_n = changes["max_peak_force_n"]
    lines = [line | {"max_peak_force_n": peak_n} for line in original["headline"]]
    rows["experiments"].append(
        original | {"id": number, "plan": {"runs": runs}, "headline": lines, "best_peak_n": peak_n}
    )


def test_an_upgrade_marks_stored_faults_and_sorts_them_last(settings, tmp_path):
    tables, rows = stored_tables(tmp_path)
    add_faulty_copy(rows, 2, NEVER_ACTED)
    add_faulty_copy(rows, 3, CUT_SHORT)
    with setting_up(settings) as (_, session):
        upgrade(session, "0004")
        session.execute(tables["users"].delete())
        rows["jobs"].sort(key=lambda job: job["position"])
        for name, own in rows.items():
            session.execute(tables[name].insert(), own)
        upgrade(session)
        listed = page_of(session, Listing(sort="peak")).items
    firsts = [(item.id, item.headline[0]["max_peak_force_n"], item.headline[0]["faults"]) for item in listed]
    assert firsts == [(1, pytest.approx(0.0993, abs=1e-4), 0), (3, 0.01, 1), (2, None, 1)]
    assert {line["max_limit_n"] for item in listed for line in item.headline} == {60}
