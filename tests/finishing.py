"""Finishing a server's jobs with made-up results, in place of a worker."""

from pacact_backend.jobs import files, lifecycle
from pacact_engine.planning.plan import StageJob
from tests import made_up


def finish_queued(database, **outcome):
    """Finishes every job that a CPU worker could take. Returns their stages."""
    stages = []
    with database.write() as session:
        while claim := lifecycle.claim(session, "worker", ["cpu"], 60):
            folder = files.attempt_folder(database.settings.home, claim.job_id, claim.attempt)
            result = made_up.write_result(StageJob.model_validate(claim.description), folder, **outcome)
            lifecycle.finish(session, lifecycle.held(session, claim), lifecycle.Outcome("succeeded", result))
            stages.append(claim.description["stage"])
    return stages
