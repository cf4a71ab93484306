"""List, add, import and delete allow and block rules."""

from typing import Annotated, Any, Final

from fastapi import APIRouter, Depends, Path, Query
from pydantic import ConfigDict, Field

from bayesgate.admin import rules
from bayesgate.http.guards import Admin, TheService, admin
from bayesgate.http.schemas import Fields, Page, Revision
from bayesgate.senders.rules import Effect

router: Final = APIRouter(tags=["rules"], dependencies=[Depends(admin)])


class RulesPage(Page):
    sender: str | None = Field(None, description="Only rules whose sender holds this text.")
    recipient: str | None = Field(None, description="Only rules whose recipient holds this text.")
    effect: Effect | None = None
    id: Revision | None = None


class SenderAndRecipient(Fields):
    sender: str
    recipient: str | None = None


class _ForWhom(Fields):
    recipient: str | None = Field(None, description="An address, a login, a domain, or `everyone`.")
    note: str | None = None


class NewRule(_ForWhom):
    model_config = ConfigDict(json_schema_extra={"examples": [{"effect": "allow", "sender": "example.com"}]})

    effect: Effect
    sender: str | None = Field(None, description="An address or a domain.")
    delivery: Revision | None = Field(
        None, description="Supplies the sender and recipient that are left out."
    )


class RuleList(_ForWhom):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"effect": "allow", "text": "example.com", "dry_run": True}]}
    )

    text: str = Field(description="Addresses and domains, one a line.")
    effect: Effect | None = Field(None, description="For the lines that name none.")
    dry_run: bool = False


@router.get("/admin/rules")
async def list_rules(service: TheService, page: Annotated[RulesPage, Query()]) -> dict[str, Any]:
    """Newest first."""
    return await service.ask(rules.list_rules, **page.model_dump())


@router.get("/admin/rules/deciding")
async def deciding_rule(service: TheService, pair: Annotated[SenderAndRecipient, Query()]) -> dict[str, Any]:
    """The rule that wins for this sender and recipient, or null."""
    return await service.ask(rules.deciding_rule, **pair.model_dump())


@router.post("/admin/rules")
async def add_rule(service: TheService, actor: Admin, rule: NewRule) -> dict[str, Any]:
    """With no recipient and no delivery, it is for everyone. It takes the place of its opposite."""
    return await service.ask(rules.add_rule, actor, **rule.model_dump())


@router.post("/admin/rules/import")
async def import_rules(service: TheService, actor: Admin, listed: RuleList) -> dict[str, Any]:
    """All of the list, or none of it."""
    return await service.ask(rules.import_rules, actor, **listed.model_dump())


@router.delete("/admin/rules/{id}")
async def delete_rule(service: TheService, actor: Admin, id: Annotated[Revision, Path()]) -> dict[str, Any]:
    return await service.ask(rules.delete_rules, actor, ids=[id])
