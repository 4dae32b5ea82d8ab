"""The example package that adds a reward term, a policy and a post-training method."""

import ast
import json

import pytest

from tests.installing import EXAMPLES, installed
from tests.samples import pacact, tiny

SOURCES = sorted((EXAMPLES / "plugin/pacact_plugin").glob("*.py"))


def test_the_example_is_short_and_uses_no_private_name():
    assert sum(len(file.read_text().splitlines()) for file in SOURCES) < 250
    for file in SOURCES:
        for node in ast.walk(ast.parse(file.read_text())):
            names = [getattr(node, field, None) or "" for field in ("attr", "id", "module", "name")]
            parts = [part for name in names for part in name.split(".")]
            assert not [part for part in parts if part.startswith("_") and not part.endswith("__")]


@pytest.mark.slow
def test_its_additions_train_and_a_changed_reward_reuses_the_start_and_pairs_with_the_stock_one(
    tmp_path, tiny_run
):
    environment = installed(tmp_path / "site", "plugin")
    spikes = {
        "method": "pac-act",
        "label": "spikes",
        "overrides": {"reward": {"spike": 1, "spike_margin_n": 0}},
    }
    raw = tiny() | {"methods": ["act", "pac-act", "mlp", spikes, "rwr"], "rwr": {"steps": 100}}
    (tmp_path / "spec.json").write_text(json.dumps(raw))
    done = pacact(
        "run", tmp_path / "spec.json", "--out", tmp_path / "run", "--reuse", tiny_run.folder, env=environment
    )
    assert done.returncode == 0, done.stderr

    runs = {run["variant"]: run for run in json.loads((tmp_path / "run/plan.json").read_text())["runs"]}
    assert runs["pac-act"]["jobs"] == tiny_run.plan.runs[1].jobs
    for variant in ("spikes", "rwr"):
        assert (runs[variant]["jobs"]["pretrain"], runs[variant]["starts_from"]) == (
            runs["act"]["jobs"]["pretrain"],
            "act",
        )
    rows = json.loads((tmp_path / "run/summary.json").read_text())["results"]
    assert {row["method"] for row in rows} == {"act", "pac-act", "mlp", "rwr"}
    assert "Spike,spikes" in (tmp_path / "run/figures/reward-terms.csv").read_text().replace('"', "")
    assert "RWR: loss,rwr" in (tmp_path / "run/figures/diagnostics.csv").read_text().replace('"', "")
