"""A server whose store is a bucket, and workers in homes of their own, whose jobs leave made-up files."""

import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from pacact_backend.db.migrate import open_database
from pacact_backend.jobs import attempts, lifecycle
from pacact_engine.core.errors import PacactError
from pacact_engine.runtime.context import Context
from pacact_worker.transfers import transferring
from pacact_worker.workspace import open_workspace
from tests.service.store_lab import StoreLab


class BucketLab(StoreLab):
    """Each attempt runs on a new machine, through the worker's own transfers."""

    def __init__(self, client, database):
        super().__init__(client, database)
        self.store = database.store
        self.log = []
        self._machines = 0

    def objects(self, prefix="jobs"):
        """Return the content of every object below a prefix."""
        bucket = self.store.bucket
        return {name: b"".join(bucket.blocks(f"{prefix}/{name}")) for name in bucket.listing(prefix)}

    def _emit(self, event):
        if event["type"] == "log":
            self.log.append(event["message"])

    @contextmanager
    def machine(self):
        """Yield the database as a worker with an empty home opens it."""
        self._machines += 1
        home = self.home.with_name(f"worker-{self._machines}")
        url = self.database.engine.url.render_as_string(hide_password=False)
        settings = self.database.settings.model_copy(update={"home": home, "database_url": url})
        with pytest.MonkeyPatch.context() as patch, closing(open_database(settings)) as database:
            patch.setenv("PACACT_HOME", str(home))
            patch.setenv("PACACT_STORE_URL", settings.store_url)
            yield database
        shutil.rmtree(home)

    def attempt(self, claim, work):
        """Run `work(context)` as the job. It returns the result, or raises."""
        with self.machine() as database, open_workspace(database, claim) as workspace:
            cache = database.settings.home / "frames"
            context = Context(workspace.folder, workspace.inputs, cache, self._emit, lambda: False)
            try:
                if problem := attempts.prepare(database, claim):
                    raise PacactError(problem)
                with transferring(Path(workspace.write_transfers()), context):
                    outcome = lifecycle.Outcome("succeeded", work(context))
            except PacactError as error:
                outcome = lifecycle.Outcome("failed", error=str(error))
            except InterruptedError:
                outcome = lifecycle.Outcome("stopped")
            workspace.log.write_text(f"attempt {claim.attempt} {outcome.kind}\n")
            outcome = workspace.conclude(outcome)
            with database.write() as session:
                job = lifecycle.held(session, claim)
                if outcome.kind == "succeeded":
                    attempts.store_output(database, session, job)
                lifecycle.finish(session, job, outcome)
        return outcome

    def finish(self, claim, weights=b"weights"):
        return self.attempt(claim, lambda context: self.write_output(claim, context.folder, weights))
