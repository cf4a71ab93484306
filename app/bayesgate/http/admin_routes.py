"""The route of each operation, and the routes that a worker answers from its own memory."""

import re
from inspect import Parameter, Signature
from typing import Annotated, Any, Final

from fastapi import APIRouter, Body, Depends, Path, Query, Request, Response
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from bayesgate import operations as op
from bayesgate.admin import controls
from bayesgate.errors import UnavailableError
from bayesgate.http.guards import actor_of, require, tokens_for
from bayesgate.http.routing import AdminRoute
from bayesgate.http.schemas import Fields
from bayesgate.operations import OPERATIONS, Answer, Operation, schema_of
from bayesgate.runtime.access import Role
from bayesgate.runtime.node import Node
from bayesgate.runtime.performing import perform
from bayesgate.runtime.service import Service
from bayesgate.versions import catalog


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _may_score(request: Request) -> None:
    require(request.app.state.service.access, Role.SCORE, dict(request.headers.raw))


TheService = Annotated[Service, Depends(_service)]
router: Final = APIRouter(route_class=AdminRoute, dependencies=tokens_for(Role.ADMIN))
public: Final = APIRouter(tags=["health"], dependencies=[*tokens_for(Role.SCORE), Depends(_may_score)])
# The heading in /docs of a route whose path has one of these words.
_TAGS: Final = {
    "versions": "models|rollback",
    "reports": "feedback|reporters|erase",
    "deliveries": "deliveries|correspondents",
    "rules": "rules",
    "controls": "",
}


async def _performed(request: Request, asked: Operation) -> Answer:
    return await (await _service(request)).ask(perform, asked.by(actor_of(request)))


def _add_route(kind: type[Operation]) -> None:
    """Arguments that the path does not name are in the query of a GET or DELETE, and else in the body."""
    method, path = kind.route.split()
    arguments, in_path = kind.arguments(), re.findall(r"{(\w+)}", path)

    async def answer(request: Request, rest: BaseModel | None = None, **named: Any) -> Answer:
        given = rest.model_dump(exclude_unset=True) if rest else {}
        return await _performed(request, kind(**named, **given))

    takes: dict[str, Any] = {"request": Request}
    for name in in_path:
        hint, _, about = arguments[name]
        takes[name] = Annotated[hint, Path(**about.limits)]
    if method != "GET" or arguments.keys() - in_path:
        takes["rest"] = Annotated[
            schema_of(kind, in_path), Query() if method in ("GET", "DELETE") else Body()
        ]
    parameters = [Parameter(name, Parameter.KEYWORD_ONLY, annotation=hint) for name, hint in takes.items()]
    answer.__signature__ = Signature(parameters, return_annotation=Answer)  # type: ignore[attr-defined]
    name = re.sub("(?<=.)(?=[A-Z])", "_", kind.__name__).lower()
    tag = next(tag for tag, words in _TAGS.items() if re.search(words, path))
    router.add_api_route(path, answer, methods=[method], tags=[tag], name=name, description=kind.__doc__)


for _kind in OPERATIONS:
    if _kind.route:
        _add_route(_kind)


@router.delete("/admin/rules/{id}", tags=["rules"])
async def delete_rule(request: Request, id: int, _none: Annotated[Fields, Query()]) -> Answer:
    return await _performed(request, op.DeleteRules(ids=[id]))


@router.get("/admin/models/{version}/table", tags=["versions"])
async def export_table(service: TheService, version: Annotated[str, Path(examples=["v1"])]) -> FileResponse:
    return FileResponse(await service.ask(catalog.table_path, version), media_type="application/json")


@router.get("/admin/status", tags=["controls"], description=op.ShowStatus.__doc__)
async def show_status(service: TheService) -> Answer:
    return await service.ask(perform, op.ShowStatus()) | _following(service)


@router.get("/admin/policy", tags=["controls"], description=op.ShowPolicy.__doc__)
async def show_policy(service: TheService) -> Answer:
    scoring = service.shared.latest().scoring
    return scoring.policy.model_dump() | {"revision": scoring.revision}


@public.get("/prior", tags=["controls"], description=op.ShowPrior.__doc__)
async def show_prior(service: TheService) -> Answer:
    with service.shared as classifier:
        return controls.prior_of(classifier)


@public.get("/healthz")
async def alive(service: TheService) -> Answer:
    """503 if only a restart can help."""
    with service.shared:
        return {"status": "ok"}


@public.get("/readyz")
async def able_to_score(service: TheService) -> Answer:
    """503 while the node cannot apply a change. It stays 200 while the database is away."""
    with service.shared as classifier:
        scoring = classifier.scoring
    facts = {
        "model_version": scoring.version,
        "revision": scoring.revision,
        "enforcing": scoring.shortfall is None,
    }
    facts |= _following(service)
    if service.following.is_stuck:
        detail = f"this node cannot apply the next change, and keeps trying: {service.following.trouble}"
        raise UnavailableError(detail, {"status": "stuck", **facts})
    return {"status": "ready", **facts}


@public.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(service: TheService) -> Response:
    return Response(await service.ask(Node.exposition), media_type=CONTENT_TYPE_LATEST)


def _following(service: Service) -> Answer:
    return {"lag_seconds": round(service.following.lag_seconds(), 3), "trouble": service.following.trouble}
