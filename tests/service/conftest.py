import pytest
from fastapi.testclient import TestClient

from pacact_backend.app import create_app
from pacact_backend.auth import service as auth
from pacact_backend.db.migrate import open_database
from pacact_backend.settings import Settings


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    return Settings(home=tmp_path / "home", database_url=url)


@pytest.fixture
def database(settings):
    database = open_database(settings)
    yield database
    database.engine.dispose()


@pytest.fixture
def stranger(settings, database):
    """A client of the app, with no worker and no sign-in."""
    return TestClient(create_app(settings, database), base_url="http://localhost", follow_redirects=False)


@pytest.fixture
def client(stranger, database):
    with database.write() as session:
        stranger.headers["Authorization"] = f"Bearer {auth.issue(session, auth.OWNER_ID, auth.Kind.TOKEN)}"
    return stranger
