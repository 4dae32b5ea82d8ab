"""The tutorial and the how-tos, run block by block as a reader would, but at the `smoke` preset.

CI runs only the blocks that train nothing. `make test-docs` runs them all.
"""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pacact_backend.cli import app
from tests import made_up
from tests.docs.reading import ROOT, blocks_of
from tests.servers import serving


@pytest.fixture
def server(tmp_path):
    with serving(tmp_path / "home") as server:
        yield server


class Terminal:
    """A folder like a checkout, and the variables that earlier blocks exported."""

    def __init__(self, folder, server):
        self.folder = folder
        (folder / "examples").symlink_to(ROOT / "examples")
        self.environment = os.environ | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PACACT_HOME": str(server.home),
            "PACACT_URL": server.url,
        }

    def follow(self, block):
        """Save or run one block, and return what it printed."""
        if block.language == "yaml":
            (self.folder / block.file_name).write_text(block.code.replace("preset: quick", "preset: smoke"))
            return ""
        if block.language == "python":
            return self._run([sys.executable, "-c", block.code])
        printed = self._run(["bash", "-euc", f"{block.code}\nenv -0 > .environment"])
        variables = (self.folder / ".environment").read_text().split("\0")[:-1]
        self.environment = dict(variable.split("=", 1) for variable in variables)
        return printed

    def _run(self, command):
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"
        return done.stdout


@pytest.mark.slow
def test_the_tutorial(server, tmp_path):
    terminal = Terminal(tmp_path, server)
    serve, spec, submit, results, show, export = blocks_of(ROOT / "docs/tutorial.md")
    assert serve.code == "pacact serve\n"  # The fixture has run it, on a free port.
    terminal.follow(spec)
    assert terminal.follow(submit) == "1\n"
    assert server.ended(1)["state"] == "succeeded"
    assert terminal.follow(results).count("pac-act-plus") >= 2
    job = re.search(r"(\w{20}) +Post-train pac-act-plus", terminal.follow(show))[1]
    terminal.follow(export._replace(code=export.code.replace("JOB", job)))
    with zipfile.ZipFile(tmp_path / "policy.zip") as archive:
        assert {Path(name).name for name in archive.namelist()} == {"policy.onnx", "README.md"}


@pytest.mark.slow
def test_the_how_tos(server, tmp_path):
    terminal = Terminal(tmp_path, server)
    terminal.environment["PACACT_TOKEN"] = server.api.headers["Authorization"].removeprefix("Bearer ")
    printed = [terminal.follow(block) for block in blocks_of(ROOT / "docs/how-to.md")]

    def jobs(run, stage):
        files = (tmp_path / "runs" / run).glob("jobs/*/job.json")
        return {file.parent.name for file in files if json.loads(file.read_text())["stage"] == stage}

    def weights(run):
        return [file.read_bytes() for file in (tmp_path / "runs" / run).glob("jobs/*/policy/*.safetensors")]

    assert [len(jobs("sweep", stage)) for stage in ("collect", "pretrain", "posttrain")] == [1, 1, 3]
    assert jobs("dim", "pretrain") == jobs("sweep", "pretrain")
    assert (tmp_path / "runs/dim/figures/disturbances.pdf").exists()
    assert len(jobs("randomised", "collect")) == 2
    assert server.show(1)["tags"] == ["uploaded"]
    assert weights("again") == weights("dim") != []
    assert re.search(r"^act, completion, late: \d+\.\d N$", printed[-1], re.M)


@pytest.mark.parametrize("page", ["tutorial.md", "how-to.md"])
def test_each_spec_to_save_passes_validate(page, tmp_path):
    specs = [block for block in blocks_of(ROOT / "docs" / page) if block.language == "yaml"]
    assert specs
    for spec in specs:
        (tmp_path / spec.file_name).write_text(spec.code)
        result = CliRunner().invoke(app, ["validate", str(tmp_path / spec.file_name)])
        assert result.exit_code == 0, result.output


def test_the_analysis_of_raw_episodes_finds_the_largest_peak(tmp_path, monkeypatch, capsys):
    run = tmp_path / "runs/dim"
    outputs = made_up.outputs(
        run / "jobs", lambda _: {"peak_n": 20}, methods=["act"], evaluation={"episodes": 10}
    )
    (run / "summary.json").write_text(json.dumps(outputs.summary()))
    monkeypatch.chdir(tmp_path)
    [program] = [block.code for block in blocks_of(ROOT / "docs/how-to.md") if block.language == "python"]
    exec(program, {})
    assert "act, completion, nominal: 29.0 N" in capsys.readouterr().out
