"""Perform an operation in the keeper, for a worker or for a shell command."""

from pydantic import ValidationError

from bayesgate import operations as op
from bayesgate.admin import controls, correspondents, deliveries, mail, reports, rules  # noqa: F401 (they hold performers)
from bayesgate.errors import InvalidInputError, describe_problems
from bayesgate.ledger import revoking
from bayesgate.ledger.keeper import Keeper
from bayesgate.operations import PERFORMERS, Answer, Operation, performs, schema_of
from bayesgate.runtime.control_client import wait_for_service
from bayesgate.versions import catalog, switching  # noqa: F401


def perform(keeper: Keeper, asked: Operation) -> Answer:
    return PERFORMERS[type(asked)](keeper, asked)


def perform_for_shell(keeper: Keeper, unchecked: Operation) -> Answer:
    """The shell leaves the check of its arguments to this. A change fails unless the service takes it."""
    kind = type(unchecked)
    try:
        given = schema_of(kind).model_validate(unchecked.given()).model_dump(exclude_unset=True)
    except ValidationError as error:
        raise InvalidInputError(describe_problems(error.errors())) from None
    asked = kind(**given).by(unchecked.actor)
    if not asked.is_change:
        return perform(keeper, asked)
    before = controls.stored_position(keeper.store).head
    answer = perform(keeper, asked)
    if (after := controls.stored_position(keeper.store).head).revision != before.revision:
        wait_for_service(keeper.store.folder, after.history, after.revision)
    return answer


def _which(asked: op.WhichReports) -> reports.Selection:
    return reports.selecting(asked.reporter, asked.since, asked.until, asked.id, asked.status)


@performs(op.Activate)
def _activate(keeper: Keeper, asked: op.Activate) -> Answer:
    given = asked.given()
    return switching.activate(keeper, asked.actor, given.pop("version"), **given)


@performs(op.RollBack)
def _roll_back(keeper: Keeper, asked: op.RollBack) -> Answer:
    return switching.roll_back(keeper, asked.actor, **asked.given())


@performs(op.Revoke)
def _revoke(keeper: Keeper, asked: op.Revoke) -> Answer:
    return revoking.revoke(keeper, asked.actor, _which(asked), dry_run=asked.dry_run)


@performs(op.Reinstate)
def _reinstate(keeper: Keeper, asked: op.Reinstate) -> Answer:
    which = _which(asked)._replace(revoked_in=asked.revoke)
    return revoking.reinstate(keeper, asked.actor, which, dry_run=asked.dry_run)


@performs(op.Accept)
def _accept(keeper: Keeper, asked: op.Accept) -> Answer:
    return reports.accept(keeper, asked.actor, _which(asked), dry_run=asked.dry_run)


@performs(op.Forget)
def _forget(keeper: Keeper, asked: op.Forget) -> Answer:
    return reports.forget(keeper, asked.actor, asked.id)


@performs(op.ListReports)
def _list_reports(keeper: Keeper, asked: op.ListReports) -> Answer:
    return reports.list_reports(keeper, _which(asked), before=asked.before, limit=asked.limit)


@performs(op.ListReporters)
def _list_reporters(keeper: Keeper, asked: op.ListReporters) -> Answer:
    return reports.list_reporters(keeper, _which(asked), order=asked.order, limit=asked.limit)
