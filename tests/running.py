"""Running a server's queued jobs for real, but in this process, which saves an import of torch for each."""

from pacact_backend.db.models import ON_DEMAND
from pacact_backend.jobs import files, lifecycle
from pacact_engine.planning.plan import IMPORTS, StageJob
from pacact_engine.runtime.context import Context
from pacact_engine.runtime.runner import run_job


def run_queued(database):
    home = database.settings.home
    with database.write() as session:
        while claim := lifecycle.claim(session, "worker", ["cpu", ON_DEMAND], 600):
            job = StageJob.model_validate(claim.description)
            folder = files.attempt_folder(home, claim.job_id, claim.attempt)
            folder.mkdir(parents=True)
            inputs = [files.attempt_folder(home, *source) for source in claim.inputs]
            if job.stage in IMPORTS:
                inputs = [files.upload_folder(home, claim.job_id)]
            result = run_job(job, Context(folder, inputs, home / "cache", lambda event: None, lambda: False))
            lifecycle.finish(session, lifecycle.held(session, claim), lifecycle.Outcome("succeeded", result))
