"""The script behind the README's animation, on made-up episodes."""

import json
import runpy
import sys

import numpy as np
import pytest
from PIL import Image

from pacact_engine.core.files import write_table
from tests import made_up
from tests.docs.reading import ROOT

SCRIPT = runpy.run_path(str(ROOT / "docs/make_animation.py"))


def test_the_episode_is_the_failure_with_the_median_peak():
    episodes = {
        "episode": np.array([10, 11, 12, 13, 14]),
        "success": np.array([False, True, False, False, True]),
        "max_peak_force_n": np.array([90.0, 1.0, 20.0, 40.0, 2.0]),
    }
    assert SCRIPT["typical_failure"](episodes) == 13
    with pytest.raises(SystemExit, match="failed no test episode"):
        SCRIPT["typical_failure"](episodes | {"success": np.ones(5, bool)})


def test_it_plays_the_longer_episode_to_its_end(tmp_path, monkeypatch, capsys):
    rows = []
    for method, successes, steps in (("act", 2, 13), ("pac-act-plus", 3, 4)):
        raw = made_up.episodes(np.arange(3), successes, steps, peak_n=10)
        files = {f"{table}_file": f"{method}-{table}.parquet" for table in ("episodes", "steps")}
        write_table(tmp_path / files["episodes_file"], raw.episodes)
        write_table(tmp_path / files["steps_file"], raw.steps)
        tested = {"task": "contour", "protocol": "completion", "episodes": 3, "max_limit_n": 60}
        rows.append({"method": method, "successes": successes, **tested, **files})
    (tmp_path / "summary.json").write_text(json.dumps({"results": rows}))
    monkeypatch.setattr(sys, "argv", ["make_animation.py", str(tmp_path), "--out", str(tmp_path / "a.gif")])
    SCRIPT["main"]()
    assert "test episode 2." in capsys.readouterr().out
    with Image.open(tmp_path / "a.gif") as animation:
        assert animation.n_frames == 3  # ACT's episode has 15 steps, and a frame has five.
