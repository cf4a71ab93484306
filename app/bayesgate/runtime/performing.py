"""Perform an operation in the keeper, for a worker or for a shell command."""

from pydantic import ValidationError

from bayesgate.admin import controls, correspondents, deliveries, erasing, mail, reports, rules  # noqa: F401 (they hold performers)
from bayesgate.errors import InvalidInputError, describe_problems
from bayesgate.ledger import revoking  # noqa: F401
from bayesgate.ledger.keeper import Keeper
from bayesgate.operations import PERFORMERS, Answer, Operation, schema_of
from bayesgate.runtime.control import wait_for_service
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
