"""What the operator does with reports: list, forget, revoke, reinstate and accept."""

from typing import Annotated, Any, Final

from fastapi import APIRouter, Depends, Path, Query
from pydantic import Field

from bayesgate.admin import reports
from bayesgate.http.guards import Admin, TheService, admin
from bayesgate.http.schemas import BulkChange, ReportsPage, Revision, Top, WhichReports
from bayesgate.ledger import revoking

router: Final = APIRouter(tags=["reports"], dependencies=[Depends(admin)])


class ReportersPage(WhichReports):
    order: reports.Order = Field("reports", description="Who comes first: the most of these.")
    limit: Top = 100


class Reinstatement(BulkChange):
    revoke: Revision | None = Field(None, description="Only what the revoke of this revision took.")


@router.delete("/feedback/{id}")
async def forget_report(service: TheService, actor: Admin, id: Annotated[Revision, Path()]) -> dict[str, Any]:
    return await service.ask(reports.forget, actor, id)


@router.get("/admin/feedback")
async def list_reports(service: TheService, page: Annotated[ReportsPage, Query()]) -> dict[str, Any]:
    """Newest first, without their text."""
    return await service.ask(reports.list_reports, page.selection(), before=page.before, limit=page.limit)


@router.get("/admin/reporters")
async def list_reporters(service: TheService, page: Annotated[ReportersPage, Query()]) -> dict[str, Any]:
    """The busiest first. `standing_out` names those who junk far more than the others."""
    return await service.ask(reports.list_reporters, page.selection(), order=page.order, limit=page.limit)


@router.post("/admin/feedback/revoke")
async def revoke_reports(service: TheService, actor: Admin, which: BulkChange) -> dict[str, Any]:
    """Afterwards the scores are those of a store that never received them."""
    return await service.ask(revoking.revoke, actor, which.selection(), dry_run=which.dry_run)


@router.post("/admin/feedback/reinstate")
async def reinstate_reports(service: TheService, actor: Admin, which: Reinstatement) -> dict[str, Any]:
    """Afterwards the scores are those of a store in which they were never revoked."""
    selection = which.selection()._replace(revoked_in=which.revoke)
    return await service.ask(revoking.reinstate, actor, selection, dry_run=which.dry_run)


@router.post("/admin/feedback/accept")
async def accept_held_reports(service: TheService, actor: Admin, which: BulkChange) -> dict[str, Any]:
    return await service.ask(reports.accept, actor, which.selection(), dry_run=which.dry_run)
