"""Versions: list, save, export, compare, delete, activate and roll back."""

from typing import Annotated, Any, Final

from fastapi import APIRouter, Depends, Path, Query
from fastapi.responses import FileResponse
from pydantic import ConfigDict, Field

from bayesgate.http.guards import Admin, TheService, admin
from bayesgate.http.schemas import Fields, Revision, Top
from bayesgate.versions import catalog, switching

router: Final = APIRouter(prefix="/admin", tags=["versions"], dependencies=[Depends(admin)])

VersionId = Annotated[str, Path(examples=["v1"])]


class Save(Fields):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    request_id: Annotated[str, Field(pattern=r"^[!-~]{1,128}$")] | None = Field(
        None, description="A retry with the same id never makes a second version."
    )


class Switch(Fields):
    model_config = ConfigDict(json_schema_extra={"examples": [{"dry_run": True}]})

    keep_feedback: bool = Field(False, description="Replay the reports that the target lacks.")
    keep_enforcing: bool = Field(False, description="Refuse if filtering would stop.")
    dry_run: bool = False
    expected_switch: Revision | None = Field(None, description="Only if this is still the `last_switch`.")


class Activation(Switch):
    force: bool = False


class Rollback(Switch):
    expected_version: str | None = Field(None, description="Go back only if this version is live.")
    expected_target: str | None = Field(None, description="Go back only if it lands on this version.")


@router.get("/models")
async def list_versions(service: TheService) -> dict[str, Any]:
    return await service.ask(catalog.list_versions)


@router.post("/models")
async def save_the_live_model(service: TheService, actor: Admin, how: Save) -> dict[str, Any]:
    """If nothing was learned since the last save, that version is given again, with `created` false."""
    return await service.ask(catalog.save, actor, request_id=how.request_id)


@router.get("/models/{version}")
async def show_version(
    service: TheService, version: VersionId, top: Annotated[Top, Query()] = 20
) -> dict[str, Any]:
    """Its provenance, settings and strongest tokens."""
    return await service.ask(catalog.show, version, top=top)


@router.delete("/models/{version}")
async def delete_version(service: TheService, actor: Admin, version: VersionId) -> dict[str, Any]:
    return await service.ask(catalog.delete, actor, version)


@router.get("/models/{version}/table")
async def export_table(service: TheService, version: VersionId) -> FileResponse:
    return FileResponse(await service.ask(catalog.table_path, version), media_type="application/json")


@router.get("/models/{version}/compare/{other}")
async def compare_versions(
    service: TheService,
    version: VersionId,
    other: Annotated[str, Path(examples=[catalog.LIVE])],
    top: Annotated[Top, Query()] = 20,
) -> dict[str, Any]:
    """The tokens that moved most from `version` to `other`. Either may be `live`."""
    return await service.ask(catalog.compare, version, other, top=top)


@router.post("/models/{version}/activate")
async def activate_version(
    service: TheService, actor: Admin, version: VersionId, how: Activation
) -> dict[str, Any]:
    """Refused with 409 if it would clearly flag more good mail than the live model, unless `force`."""
    return await service.ask(switching.activate, actor, version, **how.model_dump())


@router.post("/rollback")
async def roll_back(service: TheService, actor: Admin, how: Rollback) -> dict[str, Any]:
    return await service.ask(switching.roll_back, actor, **how.model_dump())
