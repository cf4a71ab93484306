"""Look up what was done with a message, and why."""

from datetime import datetime
from typing import Annotated, Any, Final

from fastapi import APIRouter, Depends, Path, Query
from pydantic import Field

from bayesgate.admin import deliveries
from bayesgate.clock import seconds_of
from bayesgate.http.guards import TheService, admin
from bayesgate.http.schemas import Page, Revision
from bayesgate.scoring.verdict import Action

router: Final = APIRouter(tags=["deliveries"], dependencies=[Depends(admin)])


class DeliveriesPage(Page):
    recipient: str | None = Field(None, description="An address, a login or a domain.")
    sender: str | None = Field(None, description="An address or a domain, in From or in the envelope.")
    subject: str | None = Field(None, description="Words that the subject holds, in any order.")
    message_id: str | None = Field(None, description="With or without its brackets.")
    queue_id: str | None = None
    action: Action | None = None
    would_be: Action | None = Field(None, description="The action, had mail been acted on.")
    since: datetime | None = Field(None, description="ISO 8601 or Unix seconds; UTC unless it says.")
    until: datetime | None = None


@router.get("/admin/deliveries")
async def list_deliveries(service: TheService, page: Annotated[DeliveriesPage, Query()]) -> dict[str, Any]:
    """Newest first, each with its verdict and the reports that were made of it."""
    times: dict[str, Any] = {"since": seconds_of(page.since), "until": seconds_of(page.until)}
    return await service.ask(deliveries.list_deliveries, **page.model_dump() | times)


@router.get("/admin/deliveries/{id}")
async def get_delivery(service: TheService, id: Annotated[Revision, Path()]) -> dict[str, Any]:
    return await service.ask(deliveries.find_delivery, id)
