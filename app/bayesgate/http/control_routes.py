"""The prior, the policy and decay, and the routes that show how the service is doing."""

from typing import Annotated, Any, Final

from fastapi import APIRouter, Depends, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST

from bayesgate.admin import controls
from bayesgate.errors import UnavailableError
from bayesgate.http.guards import Admin, TheService, admin, scorer
from bayesgate.http.schemas import DecayRequest, Page, PolicyPatch, PriorRequest
from bayesgate.runtime import node
from bayesgate.runtime.service import Service

router: Final = APIRouter(tags=["controls"], dependencies=[Depends(admin)])
public: Final = APIRouter(tags=["health"], dependencies=[Depends(scorer)])


@public.get("/prior", tags=["controls"])
async def get_prior(service: TheService) -> dict[str, Any]:
    with service.shared as classifier:
        return controls.prior_of(classifier)


@router.put("/prior")
async def set_prior(service: TheService, actor: Admin, body: PriorRequest) -> dict[str, Any]:
    return await service.ask(controls.set_prior, actor, body.spam_prior)


@router.delete("/prior")
async def return_to_the_trained_prior(service: TheService, actor: Admin) -> dict[str, Any]:
    return await service.ask(controls.set_prior, actor, None)


@router.get("/admin/policy")
async def get_policy(service: TheService) -> dict[str, Any]:
    scoring = service.shared.latest().scoring
    return scoring.policy.model_dump() | {"revision": scoring.revision}


@router.patch("/admin/policy")
async def patch_policy(service: TheService, actor: Admin, patch: PolicyPatch) -> dict[str, Any]:
    changes = patch.model_dump(exclude_unset=True, exclude={"dry_run"})
    return await service.ask(controls.patch_policy, actor, changes, dry_run=patch.dry_run)


@router.post("/admin/decay")
async def age_all_counts(service: TheService, actor: Admin, body: DecayRequest) -> dict[str, Any]:
    return await service.ask(controls.decay, actor, body.factor)


@router.get("/admin/status")
async def status(service: TheService) -> dict[str, Any]:
    """The live model, and whether it enforces."""
    return await service.ask(controls.status) | _following(service)


@router.get("/admin/stats")
async def stats(
    service: TheService, hours: Annotated[int, Query(ge=1, le=24 * 400)] = 24 * 7
) -> dict[str, Any]:
    """Flag and correction rates for each version, in all and by the hour."""
    return await service.ask(node.stats, hours)


@router.get("/admin/history")
async def history(service: TheService, page: Annotated[Page, Query()]) -> dict[str, Any]:
    """Who changed what, and when, newest first."""
    return await service.ask(controls.history, before=page.before, limit=page.limit)


@public.get("/healthz")
async def alive(service: TheService) -> dict[str, Any]:
    """503 if only a restart can help."""
    with service.shared:
        return {"status": "ok"}


@public.get("/readyz")
async def able_to_score(service: TheService) -> dict[str, Any]:
    """503 while the node cannot apply a change. It stays 200 while the database is away."""
    with service.shared as classifier:
        scoring = classifier.scoring
    facts = {
        "model_version": scoring.version,
        "revision": scoring.revision,
        "enforcing": scoring.shortfall is None,
    }
    facts |= _following(service)
    if (trouble := service.shared.health.trouble()) and trouble.is_stuck:
        detail = f"this node cannot apply the next change, and keeps trying: {trouble.cause}"
        raise UnavailableError(detail, {"status": "stuck", **facts})
    return {"status": "ready", **facts}


def _following(service: Service) -> dict[str, Any]:
    health = service.shared.health
    trouble = health.trouble()
    return {"lag_seconds": round(health.lag_seconds(), 3), "trouble": trouble and trouble.cause}


@public.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(service: TheService) -> Response:
    return Response(await service.ask(node.exposition), media_type=CONTENT_TYPE_LATEST)
