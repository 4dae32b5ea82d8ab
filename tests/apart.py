"""A home with the smallest Python environment that a child can run in."""

from pathlib import Path

import pytest

from pacact_engine.isolation.environment import PythonEnvironment

SMALLEST = PythonEnvironment(
    name="apart", requirements=Path(__file__).parent / "plugins" / "pacact_apart" / "requirements.txt"
)


@pytest.fixture(scope="session")
def environments_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home with environments")
    SMALLEST.install(home)
    return home


@pytest.fixture
def home(environments_home, monkeypatch):
    monkeypatch.setenv("PACACT_HOME", str(environments_home))
    return environments_home
