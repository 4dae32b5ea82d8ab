"""The web application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.middleware.gzip import GZipMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from pacact_backend.auth import access
from pacact_backend.auth import routes as auth
from pacact_backend.cells import pages as cell_pages
from pacact_backend.cells import routes as cells
from pacact_backend.channels import routes as channels
from pacact_backend.channels.courier import Courier
from pacact_backend.db.database import Database
from pacact_backend.experiments import form_pages, spec_pages
from pacact_backend.experiments import pages as experiment_pages
from pacact_backend.experiments import routes as experiments
from pacact_backend.imports import curating, datasets, without_upload
from pacact_backend.imports import pages as import_pages
from pacact_backend.imports import routes as imports
from pacact_backend.jobs import downloads
from pacact_backend.jobs import pages as job_pages
from pacact_backend.jobs import routes as jobs
from pacact_backend.jobs.broker import Broker
from pacact_backend.jobs.reconciler import Reconciler
from pacact_backend.manual import pages as manual_pages
from pacact_backend.reports import pages as report_pages
from pacact_backend.reports import routes as reports
from pacact_backend.results import pages as result_pages
from pacact_backend.results import rendering, replay, tensorboard
from pacact_backend.results import routes as results
from pacact_backend.review import routes as review
from pacact_backend.settings import Settings
from pacact_backend.team import account, admin, servers
from pacact_backend.team import pages as team_pages
from pacact_backend.trials import pages as trial_pages
from pacact_backend.trials import routes as trials
from pacact_backend.web.dependencies import Parts
from pacact_backend.web.errors import handle_errors
from pacact_backend.web.guards import BodyLimit, BrowserGuard
from pacact_backend.web.request_log import RequestLog
from pacact_backend.web.templates import FRONTEND
from pacact_engine import __version__
from pacact_engine.spec.experiment import Spec

MAX_REQUEST_BYTES = 1_000_000


def _private_routes(app: FastAPI) -> APIRouter:
    """Viewers read and members write, unless a router is given its own rule here."""
    router, usual = APIRouter(dependencies=[Depends(access.signed_in)]), [Depends(access.members_write)]
    for for_everyone in (account.router, channels.account_router):
        router.include_router(for_everyone, prefix="/api/v1")
    for for_admins in (admin.router, channels.admin_router):
        router.include_router(for_admins, prefix="/api/v1", dependencies=[Depends(access.admins_only)])
    for feature in (
        experiments,
        results,
        replay,
        rendering,
        tensorboard,
        jobs,
        downloads,
        imports,
        datasets,
        cells,
        curating,
        without_upload,
        trials,
        servers,
        review,
        reports,
    ):
        router.include_router(feature.router, prefix="/api/v1", dependencies=usual)
    for pages in (
        form_pages,
        experiment_pages,
        spec_pages,
        result_pages,
        job_pages,
        import_pages,
        cell_pages,
        trial_pages,
        report_pages,
        team_pages,
        manual_pages,
    ):
        router.include_router(pages.router, dependencies=usual)

    @router.get("/openapi.json", include_in_schema=False)
    @router.get("/api/v1/openapi.json", include_in_schema=False)
    def openapi() -> dict[str, Any]:
        # The spec's body is read by our own parser, so FastAPI does not know its schema.
        description, spec = app.openapi(), Spec.model_json_schema(ref_template="#/components/schemas/{model}")
        description["components"]["schemas"] |= {**spec.pop("$defs"), Spec.__name__: spec}
        return description

    return router


def create_app(settings: Settings, database: Database) -> FastAPI:
    reconciler = Reconciler(database, Broker(settings), settings.lease_s)
    courier = Courier(database)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        reconciler.start()
        courier.start()
        yield
        courier.stop()
        reconciler.stop()

    app = FastAPI(title="pacact", version=__version__, lifespan=lifespan, openapi_url=None)
    app.state.parts = Parts(settings, database, reconciler)

    @app.get("/healthz", tags=["service"])
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    app.include_router(auth.router)
    app.include_router(_private_routes(app))
    app.mount("/static", StaticFiles(directory=FRONTEND / "static"))
    app.mount("/fonts", StaticFiles(packages=[("pacact_engine.analysis", "fonts")]))
    handle_errors(app)
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(BodyLimit, max_body_size=MAX_REQUEST_BYTES)
    app.add_middleware(BrowserGuard)
    app.add_middleware(
        TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1", *settings.allowed_hosts]
    )
    app.add_middleware(RequestLog)
    return app
