import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]

PROGRAM = """
import pathlib
from fastapi.testclient import TestClient
import pacact_engine, pacact_frontend, pacact_migrations, pacact_worker
from pacact_backend import serving

for package in (serving, pacact_engine, pacact_frontend, pacact_migrations, pacact_worker):
    assert pathlib.Path(package.__file__).is_relative_to(pathlib.Path.cwd()), package
settings = serving.Settings(home="home")
database = serving.open_database(settings)
client = TestClient(serving.create_app(settings, database), base_url="http://localhost")
print([client.get(path).status_code for path in ("/sign-in", "/static/vendor/plotly/LICENSE")])
with database.write() as session:
    link = serving.auth.sign_in_link(session, "http://localhost")
client.get(link)
print("force-safe" in client.get("/help/glossary").text, "make demo" in client.get("/help").text)
print(client.get("/help/images/experiment.png").headers["content-type"])
"""


def test_the_wheel_holds_every_file_and_serves_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = set(wheel.namelist())
    for package in (ROOT / "pacact_engine", *ROOT.glob("*/pacact_*")):
        files = [file for file in package.rglob("*") if file.is_file() and file.suffix != ".pyc"]
        assert {str(file.relative_to(package.parent)) for file in files} <= packed
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout == "[200, 200]\nTrue True\nimage/png\n", done.stderr
