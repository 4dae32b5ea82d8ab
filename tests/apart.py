"""A home with the smallest Python environment that a child can run in."""

import pytest
from pacact_apart.description import ENVIRONMENT as SMALLEST


@pytest.fixture(scope="session")
def environments_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home with environments")
    SMALLEST.install(home)
    return home


@pytest.fixture
def home(environments_home, monkeypatch):
    monkeypatch.setenv("PACACT_HOME", str(environments_home))
    return environments_home
