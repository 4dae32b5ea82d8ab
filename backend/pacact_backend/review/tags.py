"""Changing an experiment's tags by what to add and remove, so that two people's edits both hold."""

from fastapi import APIRouter, HTTPException

from pacact_backend.db.models import Experiment, Tag
from pacact_backend.experiments.schemas import MAX_TAGS, Tags
from pacact_backend.web.dependencies import Services, found
from pacact_backend.web.schemas import Body, Id

router = APIRouter()


class TagChange(Body):
    """Each is a list, or has commas between its tags. A tag that is in both is kept."""

    add: Tags = []  # noqa: RUF012 (pydantic copies defaults)
    remove: Tags = []  # noqa: RUF012


@router.patch("/experiments/{experiment_id}/tags")
def change_tags(services: Services, experiment_id: Id, given: TagChange) -> list[str]:
    """Add and remove tags, and leave the others as they are. Gives all that it then has."""
    with services.database.write() as session:
        experiment = found(session, Experiment, experiment_id)
        existing = {tag.name: tag for tag in experiment.tags}
        names = sorted((set(existing) - set(given.remove)) | set(given.add))
        if len(names) > MAX_TAGS:
            raise HTTPException(
                409, f"An experiment has at most {MAX_TAGS} tags, and this would make {len(names)}."
            )
        experiment.tags = [existing.get(name) or Tag(name=name) for name in names]
        return names
