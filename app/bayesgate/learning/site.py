"""What belongs to the site and not to a model: the prior, the policy and the way back."""

from typing import Any, Final, NamedTuple

from pydantic import BaseModel, ConfigDict

# Deeper than anyone rolls back, and it keeps the head row small.
STACK_DEPTH: Final = 100


class RollbackTarget(NamedTuple):
    """A state to roll back to."""

    version: str
    activated: str


class Site(BaseModel):
    """The live model is `base` plus the ledger's steps after `base_revision`."""

    model_config = ConfigDict(frozen=True)

    version: str  # the name that replies carry; checkpoints leave it alone
    activated: str  # where a rollback lands once the stack is empty
    base: str
    base_revision: int = 0
    switched_in: int = 0  # the last revision that replaced the live model
    stack: tuple[RollbackTarget, ...] = ()
    rolled_back_in_place: bool = False  # the last switch was a rollback that kept `version`
    prior: float | None = None
    policy: dict[str, Any] = {}
    rules_revision: int = 0  # of the newest entry of rules
    correspondents_revision: int = 0  # of the newest entry of correspondents
    revokes_revision: int = 0  # of the last revoke or reinstatement

    def changed(self, **fields: Any) -> "Site":
        return self.model_copy(update=fields)

    def pushing(self, version: str) -> "Site":
        return self.changed(stack=(*self.stack, RollbackTarget(version, self.activated))[-STACK_DEPTH:])
