"""Looking up the registered policy servers, for the planner and for workers."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from pacact_backend.db.models import Job, PolicyServer
from pacact_engine.spec.servers import Server, api_key_for


def registered(session: Session) -> dict[str, Server]:
    """Return every server by its name."""
    rows = session.scalars(select(PolicyServer).order_by(PolicyServer.name))
    return {row.name: Server.model_validate(row.settings) for row in rows}


def api_key_of_job(session: Session, job_id: str) -> str:
    """Return the API key of the server that a job's chain starts by connecting to, or "" if it needs none."""
    job = session.get_one(Job, job_id)
    if job.input_id:
        return api_key_of_job(session, job.input_id)
    return api_key_for(job.description.get("arguments", {}), registered(session))
