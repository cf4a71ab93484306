"""The route of each operation, and the routes that a worker answers from its own memory."""

import re
from inspect import Parameter, Signature
from typing import Annotated, Any, Final

from fastapi import APIRouter, Body, Path, Query, Response
from fastapi.responses import FileResponse
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from bayesgate import operations as op
from bayesgate.admin import controls
from bayesgate.errors import UnavailableError
from bayesgate.http.request import MailRequest
from bayesgate.http.routing import AdminRoute, PublicRoute, tokens_for
from bayesgate.http.schemas import Fields
from bayesgate.operations import OPERATIONS, Answer, Operation, schema_of
from bayesgate.runtime.access import Role
from bayesgate.runtime.metrics import exposition
from bayesgate.runtime.performing import perform
from bayesgate.versions import catalog

router: Final = APIRouter(route_class=AdminRoute, dependencies=tokens_for(Role.ADMIN))
public: Final = APIRouter(route_class=PublicRoute, tags=["health"], dependencies=tokens_for(Role.SCORE))
# The heading in /docs of a route whose path has one of these words.
_TAGS: Final = {
    "versions": "models|rollback",
    "reports": "feedback|reporters|erase",
    "deliveries": "deliveries|correspondents",
    "rules": "rules",
    "controls": "",
}


def _add_route(kind: type[Operation]) -> None:
    """Arguments that the path does not name are in the query of a GET or DELETE, and else in the body."""
    method, path = kind.route.split()
    arguments, in_path = kind.arguments(), re.findall(r"{(\w+)}", path)

    async def answer(request: MailRequest, rest: BaseModel | None = None, **named: Any) -> Answer:
        given = rest.model_dump(exclude_unset=True) if rest else {}
        return await request.service.ask(perform, kind(**named, **given).by(request.actor()))

    takes: dict[str, Any] = {"request": MailRequest}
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
async def delete_rule(request: MailRequest, id: int, _none: Annotated[Fields, Query()]) -> Answer:
    return await request.service.ask(perform, op.DeleteRules(ids=[id]).by(request.actor()))


@router.get("/admin/models/{version}/table", tags=["versions"])
async def export_table(request: MailRequest, version: Annotated[str, Path(examples=["v1"])]) -> FileResponse:
    return FileResponse(await request.service.ask(catalog.table_path, version), media_type="application/json")


@router.get("/admin/status", tags=["controls"], description=op.ShowStatus.__doc__)
async def show_status(request: MailRequest) -> Answer:
    return await request.service.ask(perform, op.ShowStatus()) | _following(request)


@router.get("/admin/policy", tags=["controls"], description=op.ShowPolicy.__doc__)
async def show_policy(request: MailRequest) -> Answer:
    scoring = request.service.shared.latest().scoring
    return scoring.policy.model_dump() | {"revision": scoring.revision}


@public.get("/prior", tags=["controls"], description=op.ShowPrior.__doc__)
async def show_prior(request: MailRequest) -> Answer:
    with request.service.shared as classifier:
        return controls.prior_of(classifier)


@public.get("/healthz")
async def alive(request: MailRequest) -> Answer:
    """503 if only a restart can help."""
    with request.service.shared:
        return {"status": "ok"}


@public.get("/readyz")
async def able_to_score(request: MailRequest) -> Answer:
    """503 while the node cannot apply a change. It stays 200 while the database is away."""
    with request.service.shared as classifier:
        scoring = classifier.scoring
    facts = {
        "model_version": scoring.version,
        "revision": scoring.revision,
        "enforcing": scoring.shortfall is None,
    }
    facts |= _following(request)
    if (following := request.service.following).is_stuck:
        detail = f"this node cannot apply the next change, and keeps trying: {following.trouble}"
        raise UnavailableError(detail, {"status": "stuck", **facts})
    return {"status": "ready", **facts}


@public.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: MailRequest) -> Response:
    return Response(await request.service.ask(exposition), media_type=CONTENT_TYPE_LATEST)


def _following(request: MailRequest) -> Answer:
    following = request.service.following
    return {"lag_seconds": round(following.lag_seconds(), 3), "trouble": following.trouble}
