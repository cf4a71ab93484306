"""Versions: list, save, export, compare, delete, activate and roll back."""

from typing import Annotated, Any, Final

from fastapi import APIRouter, Depends, Path, Query
from fastapi.responses import FileResponse

from app.doors.http.guards import Admin, TheGate, admin
from app.doors.http.schemas import Activation, Fields, Rollback, Top
from app.service import catalog, switching

router: Final = APIRouter(prefix="/admin", tags=["versions"], dependencies=[Depends(admin)])

VersionId = Annotated[str, Path(examples=["v1"])]


@router.get("/models")
async def list_versions(gate: TheGate) -> dict[str, Any]:
    return await gate.ask(catalog.list_versions)


@router.post("/models")
async def save_the_live_model(gate: TheGate, actor: Admin, _no_options: Fields) -> dict[str, Any]:
    return await gate.ask(catalog.save, actor)


@router.get("/models/{version}")
async def show_version(
    gate: TheGate, version: VersionId, top: Annotated[Top, Query()] = 20
) -> dict[str, Any]:
    """Its provenance, settings and strongest tokens."""
    return await gate.ask(catalog.show, version, top=top)


@router.delete("/models/{version}")
async def delete_version(gate: TheGate, actor: Admin, version: VersionId) -> dict[str, Any]:
    return await gate.ask(catalog.delete, actor, version)


@router.get("/models/{version}/table")
async def export_table(gate: TheGate, version: VersionId) -> FileResponse:
    return FileResponse(await gate.ask(catalog.table_path, version), media_type="application/json")


@router.get("/models/{version}/compare/{other}")
async def compare_versions(
    gate: TheGate,
    version: VersionId,
    other: Annotated[str, Path(examples=[catalog.LIVE])],
    top: Annotated[Top, Query()] = 20,
) -> dict[str, Any]:
    """The tokens that moved most from `version` to `other`. Either may be `live`."""
    return await gate.ask(catalog.compare, version, other, top=top)


@router.post("/models/{version}/activate")
async def activate_version(
    gate: TheGate, actor: Admin, version: VersionId, how: Activation
) -> dict[str, Any]:
    """Refused with 409 if it would clearly flag more good mail than the live model, unless `force`."""
    return await gate.ask(switching.activate, actor, version, **how.model_dump())


@router.post("/rollback")
async def roll_back(gate: TheGate, actor: Admin, how: Rollback) -> dict[str, Any]:
    return await gate.ask(switching.roll_back, actor, **how.model_dump())
