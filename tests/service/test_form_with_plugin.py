"""The example package, once installed: its settings are swept from the form, and compared with the stock methods.

Packages are found when the engine is first imported, so the study runs in a process of its own.
"""

import subprocess
import sys
from pathlib import Path

import pytest

from pacact_backend.settings import Settings
from tests.forms import Page
from tests.installing import installed
from tests.running import run_queued
from tests.service.test_upkeep import opened

NEW = "/experiments/new"


def sweep(values):
    return {"sweep.setting": list(values), "sweep.value": list(values.values())}


def table(client, name):
    query = {"experiments": 1, "baseline": "pac-act"}
    return client.get(f"/api/v1/compare/tables/{name}.json", params=query).json()["texts"]


def study(client, database):
    markup = client.get(NEW).text
    page = Page(markup)
    assert {"rwr.temperature", "mlp.width", "reward.spike", "reward.spike_margin_n"} <= set(page.data)
    assert 'value="rwr" data-method' in markup

    # The weights of a new reward term share the demonstrations, the pretraining and its test.
    spikes = {"methods": ["pac-act"], **sweep({"reward.spike": "0, 0.05"})}
    checked = page.send(client, spikes, f"{NEW}/preview").json()
    assert "7 jobs for 3 runs" in checked["preview"]
    assert {"rwr.temperature", "mlp.width"} <= set(checked["hints"]["unread"])
    without_force = page.send(client, spikes | {"task": "toy"})
    assert list(Page(without_force.text).problems) == ["sweep.0"]

    changes = {
        "task": "toy",
        "methods": ["act", "pac-act", "mlp", "rwr"],
        "rwr.steps": "200",
        "rwr.environments": "4",
    }
    started = page.send(client, changes | sweep({"rwr.temperature": "0.5, 2", "mlp.width": "16, 32"}))
    assert started.url.path == "/experiments/1"
    run_queued(database)
    experiment = client.get("/api/v1/experiments/1").json()
    assert (experiment["state"], experiment["can_extend"]) == ("succeeded", True)

    swept = {
        (setting, value): variant for setting, value, variant in table(client, "settings") if "." in setting
    }
    assert set(swept) == {
        ("mlp.width", "16"),
        ("mlp.width", "32"),
        ("rwr.temperature", "0.5"),
        ("rwr.temperature", "2"),
    }
    paired = {row[0]: row for row in table(client, "paired")}
    assert set(paired) == {"act", *swept.values()}
    assert all("4 episodes" in row for row in paired.values())
    assert "Reward-weighted regression" in client.get("/experiments/1/spec").text


@pytest.mark.slow
def test_a_packages_settings_are_swept_from_the_form_and_compared_with_the_stock_methods(tmp_path):
    command = [sys.executable, __file__, tmp_path / "home"]
    done = subprocess.run(command, env=installed(tmp_path / "site", "plugin"), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


if __name__ == "__main__":
    with opened(Settings(home=Path(sys.argv[1]))) as (client, database):
        study(client, database)
