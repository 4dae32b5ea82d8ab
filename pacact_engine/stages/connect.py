"""Connect: check that a policy server answers, before any episode counts against it."""

from contextlib import closing
from typing import Any

from pacact_engine.core.errors import PacactError
from pacact_engine.core.files import write_json
from pacact_engine.core.layout import SERVER
from pacact_engine.interop.openpi.client import FAULTS, Connection, explain
from pacact_engine.planning.plan import StageJob
from pacact_engine.runtime.context import Context
from pacact_engine.spec.servers import Server


def run(job: StageJob, context: Context) -> dict[str, Any]:
    server = Server.model_validate(job.arguments["server"])
    try:
        with closing(Connection(server)) as connection:
            context.log(f"The server says of itself: {connection.metadata!r:.1000}")
    except FAULTS as error:
        name = job.arguments["name"]
        raise PacactError(f"The policy server {name} at {server.address} failed: {explain(error)}") from None
    write_json(
        context.folder / SERVER, {"server": job.arguments["server"], "tip_history": connection.tip_history}
    )
    context.progress(1, 1, dict)
    return {"chosen_step": None, "device": "remote"}
