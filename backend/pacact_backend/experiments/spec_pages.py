"""The Spec tab of an experiment."""

from fastapi import APIRouter, Request, Response

from pacact_backend.db.models import Experiment
from pacact_backend.experiments import routes, service, sources
from pacact_backend.experiments.plans import plan_of
from pacact_backend.experiments.spec_view import spec_view
from pacact_backend.web.dependencies import Services, found
from pacact_backend.web.schemas import Id
from pacact_backend.web.templates import render

router = APIRouter(include_in_schema=False)


@router.get("/experiments/{experiment_id}/spec")
def spec_tab(request: Request, services: Services, experiment_id: Id) -> Response:
    """Show the settings that an experiment's jobs read, and how its variants differ."""
    with services.database.read() as session:
        experiment = found(session, Experiment, experiment_id)
        return render(
            request,
            "spec.html",
            experiment=experiment,
            sources=sources.shown(session, experiment),
            spec=experiment.spec,
            spec_yaml=routes.as_yaml(experiment.spec),
            view=spec_view(
                experiment.spec, plan_of(session, experiment), service.stored_finder(services.database)
            ),
        )
