"""The prior, the policy and decay, and the routes that show how the service is doing."""

from typing import Annotated, Any, Final

from fastapi import APIRouter, Depends, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST

from app.doors.http.guards import Admin, TheGate, admin, scorer
from app.doors.http.schemas import DecayRequest, Page, PolicyPatch, PriorRequest
from app.service import controls, node

router: Final = APIRouter(tags=["controls"], dependencies=[Depends(admin)])
public: Final = APIRouter(tags=["health"], dependencies=[Depends(scorer)])


@public.get("/prior", tags=["controls"])
async def get_prior(gate: TheGate) -> dict[str, Any]:
    with gate.board as judge:
        return controls.prior_of(judge)


@router.put("/prior")
async def set_prior(gate: TheGate, actor: Admin, body: PriorRequest) -> dict[str, Any]:
    return await gate.ask(controls.set_prior, actor, body.spam_prior)


@router.delete("/prior")
async def return_to_the_trained_prior(gate: TheGate, actor: Admin) -> dict[str, Any]:
    return await gate.ask(controls.set_prior, actor, None)


@router.get("/admin/policy")
async def get_policy(gate: TheGate) -> dict[str, Any]:
    standing = gate.board.latest().standing
    return standing.policy.model_dump() | {"revision": standing.revision}


@router.patch("/admin/policy")
async def patch_policy(gate: TheGate, actor: Admin, patch: PolicyPatch) -> dict[str, Any]:
    return await gate.ask(controls.patch_policy, actor, patch.model_dump(exclude_unset=True))


@router.post("/admin/decay")
async def age_all_counts(gate: TheGate, actor: Admin, body: DecayRequest) -> dict[str, Any]:
    return await gate.ask(controls.decay, actor, body.factor)


@router.get("/admin/status")
async def status(gate: TheGate) -> dict[str, Any]:
    """The live model, and whether it enforces."""
    return await gate.ask(controls.status) | {"lag_seconds": gate.board.lag_seconds()}


@router.get("/admin/stats")
async def stats(gate: TheGate, hours: Annotated[int, Query(ge=1, le=24 * 400)] = 24 * 7) -> dict[str, Any]:
    """Flag and correction rates for each version, in all and by the hour."""
    return await gate.ask(node.stats, hours)


@router.get("/admin/history")
async def history(gate: TheGate, page: Annotated[Page, Query()]) -> dict[str, Any]:
    """Who changed what, and when, newest first."""
    return await gate.ask(controls.history, before=page.before, limit=page.limit)


@public.get("/healthz")
async def alive() -> dict[str, Any]:
    return {"status": "ok"}


@public.get("/readyz")
async def able_to_score(gate: TheGate) -> dict[str, Any]:
    """Stays 200 while the database is away; `lag_seconds` then grows."""
    standing = gate.board.latest().standing
    return {
        "status": "ready",
        "model_version": standing.version,
        "revision": standing.revision,
        "enforcing": standing.shortfall is None,
        "lag_seconds": round(gate.board.lag_seconds(), 3),
    }


@public.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(gate: TheGate) -> Response:
    return Response(await gate.ask(node.exposition), media_type=CONTENT_TYPE_LATEST)
