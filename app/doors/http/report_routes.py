"""What the operator does with reports: list, forget, revoke and accept."""

from typing import Annotated, Any, Final

from fastapi import APIRouter, Depends, Path, Query

from app.doors.http.guards import Admin, TheGate, admin
from app.doors.http.schemas import BulkChange, ReportersPage, ReportsPage, Revision
from app.service import feedback, revoking

router: Final = APIRouter(tags=["reports"], dependencies=[Depends(admin)])


@router.delete("/feedback/{id}")
async def forget_report(gate: TheGate, actor: Admin, id: Annotated[Revision, Path()]) -> dict[str, Any]:
    return await gate.ask(feedback.forget, actor, id)


@router.get("/admin/feedback")
async def list_reports(gate: TheGate, page: Annotated[ReportsPage, Query()]) -> dict[str, Any]:
    """Newest first, without their text."""
    return await gate.ask(feedback.list_reports, page.selection(), before=page.before, limit=page.limit)


@router.get("/admin/reporters")
async def list_reporters(gate: TheGate, page: Annotated[ReportersPage, Query()]) -> dict[str, Any]:
    """The busiest first."""
    return await gate.ask(feedback.list_reporters, page.selection(), limit=page.limit)


@router.post("/admin/feedback/revoke")
async def revoke_reports(gate: TheGate, actor: Admin, which: BulkChange) -> dict[str, Any]:
    """Afterwards the scores are those of a store that never received them."""
    return await gate.ask(revoking.revoke, actor, which.selection(), dry_run=which.dry_run)


@router.post("/admin/feedback/accept")
async def accept_held_reports(gate: TheGate, actor: Admin, which: BulkChange) -> dict[str, Any]:
    return await gate.ask(feedback.accept, actor, which.selection(), dry_run=which.dry_run)
