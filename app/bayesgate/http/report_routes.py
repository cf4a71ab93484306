"""What the operator does with reports: list, forget, revoke and accept."""

from typing import Annotated, Any, Final

from fastapi import APIRouter, Depends, Path, Query

from bayesgate.http.guards import Admin, TheService, admin
from bayesgate.http.schemas import BulkChange, ReportersPage, ReportsPage, Revision
from bayesgate.learning import feedback, revoking

router: Final = APIRouter(tags=["reports"], dependencies=[Depends(admin)])


@router.delete("/feedback/{id}")
async def forget_report(service: TheService, actor: Admin, id: Annotated[Revision, Path()]) -> dict[str, Any]:
    return await service.ask(feedback.forget, actor, id)


@router.get("/admin/feedback")
async def list_reports(service: TheService, page: Annotated[ReportsPage, Query()]) -> dict[str, Any]:
    """Newest first, without their text."""
    return await service.ask(feedback.list_reports, page.selection(), before=page.before, limit=page.limit)


@router.get("/admin/reporters")
async def list_reporters(service: TheService, page: Annotated[ReportersPage, Query()]) -> dict[str, Any]:
    """The busiest first."""
    return await service.ask(feedback.list_reporters, page.selection(), limit=page.limit)


@router.post("/admin/feedback/revoke")
async def revoke_reports(service: TheService, actor: Admin, which: BulkChange) -> dict[str, Any]:
    """Afterwards the scores are those of a store that never received them."""
    return await service.ask(revoking.revoke, actor, which.selection(), dry_run=which.dry_run)


@router.post("/admin/feedback/accept")
async def accept_held_reports(service: TheService, actor: Admin, which: BulkChange) -> dict[str, Any]:
    return await service.ask(feedback.accept, actor, which.selection(), dry_run=which.dry_run)
